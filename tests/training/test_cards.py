import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from mmgait_cli import app
from mmgait_hf import MMGaitError, load_model
from mmgait_hf.evaluation.benchmark import evaluate_model
from mmgait_hf.evaluation.tasks import choose_tasks
from mmgait_hf.hub.card_results import Results, index_entry, results_section
from mmgait_hf.hub.model_card import Weights, card_notes, render_model_card
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.hub.published import published
from mmgait_hf.models.loading import PACKAGED_MODELS
from mmgait_hf.models.registry import MODELS
from mmgait_hf.models.saving import save_model
from mmgait_hf.training.cards import add_results, family_cards
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.loop import train
from model_zoo import tiny_model, walks_for
from small_runs import small

CARDS = Path(__file__).parents[2] / "model_cards"
SECTIONS = ["Use", "Training data", "Recipe", "Intended use", "Limits", "Consent and privacy", "Citation"]


def text_of(card):
    return card.read_text(encoding="utf-8")


def code_in(card, language):
    return re.search(f"```{language}\n(.*?)```", card, re.DOTALL)[1]


def indexed(card):
    return {(row.dataset_config, row.metric_name): row.metric_value for row in ModelCard(card).data.eval_results or ()}


@pytest.fixture(scope="module")
def run(people, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train(small("steps=4", "eval_every=3"), people, folder)  # and so at the last step too
    return folder


@pytest.fixture
def model(run, tmp_path):
    return shutil.copytree(run, tmp_path / "model")


def test_every_family_has_an_up_to_date_card():
    stored = {file.name: text_of(file) for file in CARDS.glob("*.md") if file.stem not in PACKAGED_MODELS}
    assert set(stored) == {f"{name}.md" for name in MODELS}
    assert stored == family_cards(), "Run: python -m mmgait_hf.training.cards model_cards"
    assert set(card_notes().families) <= set(MODELS)
    for card in stored.values():
        assert set(SECTIONS) <= set(re.findall("^## (.*)", card, re.MULTILINE))
        assert not indexed(card)


@pytest.mark.parametrize("family", ["omnigaitpp", "omnigait-any"])
def test_a_family_that_nothing_could_check_says_so(family):
    limits = text_of(CARDS / f"{family}.md").split("## Limits")[1]
    assert "no parity data" in limits
    assert "not trained it on the real MMGait" in limits


def test_each_published_figure_is_a_task_of_its_recipe_and_in_its_familys_card():
    for table in published().paper.tables.values():
        for row in table.rows:
            config = load_recipe(row.recipe).build_config()
            assert row.task in map(str, choose_tasks(config, config.streams, None, None))
            if not table.is_matrix:
                authors = text_of(CARDS / f"{config.model_type}.md").split("## The authors' published figures")[1]
                assert " | ".join(f"{rank1} / {mAP}" for rank1, mAP in row.figures.values()) in authors


def test_the_matrices_repeat_only_what_the_tables_give():
    tables = published().paper.tables
    known = {(row.recipe, row.task): row.figures for n in (4, 5, 7) for row in tables[f"table-{n}"].rows}
    known["omnigait", "rgb_sils->depth"] = {"NM": (87.0, None)}
    for cells in (tables["figure-4"].rows, tables["figure-6"].rows):
        assert len({cell.task for cell in cells}) == 25
        assert [cell.figures for cell in cells] == [known.get((cell.recipe, cell.task), {}) for cell in cells]


def test_a_trained_models_card_has_its_own_last_results_and_not_the_papers(run):
    card = text_of(run / "README.md")
    scores = json.loads(text_of(run / "evaluations" / "step-4.json"))["results"]["rgb_sils->rgb_sils"]
    assert indexed(card) == {
        ("rgb_sils->rgb_sils, mmgait protocol", f"{title} (%), {condition}"): round(figures[key], 1)
        for condition, figures in scores.items()
        for key, title in (("rank1", "Rank-1"), ("mAP", "mAP"))
    }
    for row in ModelCard(card).data.eval_results:
        assert row.dataset_type.startswith("simulated-")
        assert "not MMGait" in row.dataset_name
    ours, authors = card.split("## The authors' published figures")
    assert "98.5 / 99.0" in authors
    assert "98.5" not in ours
    assert "| depth |" not in authors
    assert str(run.parent) not in card


def test_the_results_of_earlier_weights_stay_out(people, tmp_path):
    train(small("eval_every=2"), people, tmp_path, max_steps=2)
    assert indexed(text_of(tmp_path / "README.md"))
    train(small("eval_every=2"), people, tmp_path, max_steps=3)
    assert not indexed(text_of(tmp_path / "README.md"))


def test_the_cards_recipe_and_code_work(people, run, tmp_path):
    card = text_of(run / "README.md")
    (tmp_path / "recipe.yaml").write_text(code_in(card, "yaml"))
    again = train(tmp_path / "recipe.yaml", people, tmp_path / "again")
    torch.testing.assert_close(again.state_dict(), load_model(run)[0].state_dict(), rtol=0, atol=0)
    names = {"folder": run, "rgb_sils_walks": walks_for(again.config, [3, 2])["rgb_sils"]}
    exec(code_in(card, "python"), names)
    assert names["embeddings"].shape == (2, 8, 32)


def test_results_are_added_later_and_the_owners_words_stay(people, model, tmp_path):
    card = model / "README.md"
    edited = text_of(card).replace("---\n", "---\nlicense: mit\n", 1) + "\nMy own words.\n"
    card.write_text(edited, encoding="utf-8-sig", newline="\r\n")
    arguments = ["card", str(model)]
    for split in ("test", "train"):
        evaluate_model(*load_model(model), people, split=split, allow_training_data=True).save_json(tmp_path / split)
        arguments += ["--results", str(tmp_path / split)]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    parsed = ModelCard(text_of(card))
    assert parsed.data.license == "mit"
    assert [row.dataset_split for row in parsed.data.eval_results] == ["test"] * 6 + ["train"] * 6
    assert parsed.text.count("## Results") == parsed.text.count("these figures overstate") == 1
    assert ["trained on" in row.dataset_config for row in parsed.data.eval_results] == [False] * 6 + [True] * 6
    add_results(model, [tmp_path / "test"])
    assert ModelCard(text_of(card)).text == ModelCard(edited).text
    add_results(model, [])
    assert not indexed(text_of(card))


@pytest.mark.parametrize("earlier", [None, "No metadata.\n", text_of(CARDS.parent / "tests/stored/v1/run/README.md")])
def test_results_join_a_card_that_has_no_place_for_them(run, model, earlier):
    card = model / "README.md"
    card.write_text(earlier) if earlier else card.unlink()
    add_results(model, [model / "evaluations" / "step-4.json"])
    assert indexed(text_of(card)) == indexed(text_of(run / "README.md"))
    assert text_of(card).count("## Results") == 1
    assert (earlier or "## Citation").split("\n---\n")[-1] in text_of(card)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("step-3", {}, "results of other weights"),
        ("step-4", {"model_digest": None}, "does not say which weights"),
        ("step-4", {"format_version": 3}, "format version 3"),
        ("step-4", {"results": {"rgb": {"NM": {"rank1": "high"}}}}, "results.rgb.NM.rank1"),
    ],
)
def test_other_results_are_refused(run, model, name, change, message):
    file = model / "evaluations" / f"{name}.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(MMGaitError, match=message):
        add_results(model, [file])
    assert text_of(model / "README.md") == text_of(run / "README.md")


def test_a_hub_id_is_refused_with_the_way_to_a_folder(run):
    with pytest.raises(MMGaitError, match="hf download"):
        add_results("owner/name", [run / "evaluations" / "step-4.json"])


def results(tasks, name="a study", conditions=("NM",)):
    scores = {task: {key: {"rank1": value, "mAP": 2 * value} for key in conditions} for value, task in enumerate(tasks)}
    source = DataSource(kind="recorded", description=name)
    return Results(protocol=name, data_source=source, split="test", counts={"subjects": 3}, results=scores)


def test_many_cross_modal_tasks_are_given_as_their_mean():
    many = results(["a->a"] + [f"a->{number}" for number in range(13)])
    assert "| a | 0.0 / 0.0 |\n| mean of 13 cross-modal tasks | 7.0 / 14.0 |" in results_section([many])
    assert len(index_entry("model", [many])["model-index"][0]["results"]) == 2


def test_users_text_stays_text():
    name = "<b>x</b> | [a](http://b.c)\n---\n<!-- /results -->\n# `y`"
    scored = results(["rgb_sils->rgb_sils"], name, conditions=(name,))
    card = ModelCard(
        render_model_card(tiny_model("gaitbase").config, Weights(1, scored.data_source, "", [scored]), None)
    )
    assert card.data.eval_results[0].dataset_name == f"recorded ({name})"
    page = MarkdownIt().enable("table").render(card.text)
    assert page.count("&lt;b&gt;x&lt;/b&gt; | [a](http://b.c) --- &lt;!-- /results --&gt; # `y`") == 4
    assert "Recordings of real people trained these weights" in page


def test_a_family_without_an_entry_gets_a_card(tmp_path):
    toy = {"__name__": __name__}
    exec(code_in(text_of(CARDS.parent / "docs/adding-a-model.md"), "python"), toy)
    save_model(toy["ToyModel"](toy["ToyConfig"](width=8)), tmp_path, "A test model.")
    card = ModelCard.load(tmp_path / "README.md")
    assert "toy" in card.data.tags
    assert set(re.findall("^## (.*)", card.text, re.MULTILINE)) == {*SECTIONS, "Results"}
