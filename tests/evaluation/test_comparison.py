import json
from dataclasses import replace

import numpy as np
import pytest

from mmgait_hf.data.writer import write_dataset
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation import bootstrap
from mmgait_hf.evaluation.bootstrap import ByPerson
from mmgait_hf.evaluation.comparison import compare
from mmgait_hf.evaluation.pairing import task_streams
from mmgait_hf.evaluation.plan import Plan
from mmgait_hf.evaluation.shared_plans import plan_both
from mmgait_hf.evaluation.tasks import Task
from mmgait_hf.models.omnigait.configuration_omnigait import OmniGaitConfig
from mmgait_hf.models.omnigait_any.configuration_omnigait_any import OmniGaitAnyConfig
from noise_walks import SOURCE, WALKS, evaluate, load_walk, make_model, printed


@pytest.fixture(scope="module")
def other(data):
    return evaluate(make_model(seed=1), data, outputs="rgb_sils,depth,rgb_sils+depth")


def with_people(evaluation, values):
    """One task, in which each person scores as given."""
    task, by_person = Task("depth", "depth"), ByPerson(values, np.ones(len(values)))
    figures = evaluation.scores[task]["NM"].figures | {"rank1": values.mean(), "mAP": values.mean()}
    score = replace(evaluation.scores[task]["NM"], figures=figures, by_person={"rank1": by_person, "mAP": by_person})
    return replace(evaluation, people=len(values), scores={task: {"NM": score}})


def test_differences_equal_drawing_the_same_people_for_both(evaluation, other, tmp_path):
    evaluation.save_json(tmp_path / "a.json")
    comparison = compare(tmp_path / "a.json", other)
    assert set(comparison.results) == set(other.results) < set(evaluation.results)
    tasks, got = [Task("rgb_sils", "depth"), Task("depth", "rgb_sils")], comparison.means["cross_modal"]["NM"]["mAP"]
    a, b = (np.mean([side.scores[task]["NM"].figures["mAP"] for task in tasks]) for side in (evaluation, other))
    assert (got["tasks"], got["a"], got["b"], got["difference"]) == pytest.approx((2, a, b, b - a))

    def mean(side, times):
        people = [side.scores[task]["NM"].by_person["mAP"] for task in tasks]
        return np.mean([np.average(values, weights=weights * times) for values, weights in people])

    draws = np.random.default_rng(bootstrap.SEED).multinomial(4, [1 / 4] * 4, bootstrap.RESAMPLES)
    gaps = [mean(other, times) - mean(evaluation, times) for times in draws]
    assert got["interval"] == pytest.approx(np.percentile(gaps, [2.5, 97.5]), abs=0.01)
    assert got["interval"][0] < got["interval"][1]


def test_pairing_finds_a_small_gain_that_separate_intervals_hide(evaluation):
    rng = np.random.default_rng(0)
    ease = rng.uniform(10, 90, 60)
    a, b = with_people(evaluation, ease), with_people(evaluation, ease + rng.normal(2, 1, 60))
    assert a.intervals["depth->depth"]["NM"]["rank1"][1] > b.results["depth->depth"]["NM"]["rank1"]
    low, high = compare(a, b).results["depth->depth"]["NM"]["rank1"]["interval"]
    assert 1.5 < low < high < 2.5
    assert compare(b, a).results["depth->depth"]["NM"]["rank1"]["interval"] == [-high, -low]
    verdicts = [printed(compare(*pair)).split()[-1] for pair in ((a, b), (b, a), (a, a))]
    assert verdicts == ["B", "A", "unclear"]


def test_a_fusion_is_the_same_task_in_any_order_and_a_protocol_under_any_name(evaluation):
    text = json.dumps(evaluation.to_dict() | {"protocol": "mine.yaml"}).replace("rgb_sils+depth", "depth+rgb_sils")
    results = compare(evaluation, json.loads(text)).results
    assert list(results) == list(evaluation.results)
    assert results["rgb_sils+depth->rgb_sils+depth"]["NM"]["mAP"]["interval"] == [0, 0]


def test_other_data_splits_protocols_walks_and_tasks_are_refused(model, data, evaluation, other):
    for unlike, message in (
        (replace(other, data_digest="0" * 16), "differ in their data"),
        (replace(other, split="train"), "A: test\n  B: train"),
        (evaluate(model, data, tasks="depth", protocol="mmgait-v2"), "the same --protocol"),
        (evaluate(make_model(streams=["rgb_sils"]), data), "different walks in rgb_sils->rgb_sils, .* --all-walks"),
        (evaluate(model, data, tasks="depth->rgb_sils+depth"), "share no task"),
    ):
        with pytest.raises(MMGaitError, match=message):
            compare(evaluation, unlike)


def test_models_with_other_streams_compare_on_all_walks_even_if_one_misses_a_person(model, tmp_path):
    def load(walk):
        return {name: frames for name, frames in load_walk(walk).items() if (name, walk.subject) != ("rgb_sils", "02")}

    write_dataset(tmp_path / "data", {"test": WALKS}, load, source=SOURCE, fingerprint="", workers=1)
    a, b = (evaluate(side, tmp_path / "data", all_walks=True) for side in (model, make_model(streams=["rgb_sils"])))
    comparison = compare(a, b)
    assert (a.people, b.people, comparison.people, list(comparison.results)) == (4, 3, 3, ["rgb_sils->rgb_sils"])
    task = Task("rgb_sils", "rgb_sils")
    gaps = b.scores[task]["NM"].by_person["mAP"].values - a.scores[task]["NM"].by_person["mAP"].values[[0, 2, 3]]
    # Of three people, one is drawn three times often enough to mark each end.
    assert comparison.by_task[task]["NM"]["mAP"]["interval"] == pytest.approx([min(gaps), max(gaps)], abs=0.02)


def test_two_plans_have_the_tasks_of_either_model_that_both_can_do(data):
    streams = ["rgb_sils", "ir_sils", "depth"]
    fusing_all, fusing_pairs = OmniGaitAnyConfig(streams=streams[::-1]), OmniGaitConfig(streams=streams)
    for plan in plan_both(fusing_all, fusing_pairs, data):
        assert set(map(task_streams, plan.tasks)) == set(map(task_streams, Plan(fusing_pairs, data).tasks))
    with pytest.raises(MMGaitError, match="share no task"):
        plan_both(OmniGaitConfig(streams=["depth"]), OmniGaitConfig(streams=["ir_sils"]), data)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_reads_the_same(evaluation, other, tmp_path, encoding):
    (tmp_path / "a.json").write_text(json.dumps(evaluation.to_dict(), indent=2), encoding, newline="\r\n")
    assert compare(tmp_path / "a.json", other).to_dict() == compare(evaluation, other).to_dict()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: json.dumps(saved)[:500], "damaged, or is not the JSON of an evaluation"),
        (lambda saved: "[1, 2]", "not the JSON of an evaluation"),
        (lambda saved: json.dumps(compare(saved, saved).to_dict()), "not the JSON of an evaluation"),
        (lambda saved: json.dumps(saved | {"by_person": saved["by_person"] | {"weights": [[1]] * 9}}), "damaged"),
        (lambda saved: json.dumps(saved | {"bootstrap": {"people": 5}}), "damaged"),
        (lambda saved: json.dumps(saved | {"format_version": 3}), "format version 3 instead of 1 or 2"),
        (lambda saved: json.dumps({key: saved[key] for key in saved if key != "by_person"}), "no figures by person"),
        (None, "cannot be read"),
    ],
)
def test_a_wrong_file_is_explained(evaluation, tmp_path, change, message):
    if change:
        (tmp_path / "b.json").write_text(change(evaluation.to_dict()))
    with pytest.raises(MMGaitError, match=f"b.json .*{message}.*mmgait evaluate"):
        compare(evaluation, tmp_path / "b.json")
