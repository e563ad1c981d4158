import pytest
import torch
import yaml

from mmgait_hf import MMGaitError
from mmgait_hf.models.registry import MODELS
from mmgait_hf.training.catalog import load_recipe, recipe_names
from mmgait_hf.training.listing import measure

# The paper's Table 9, for the configurations that have a recipe.
TABLE_9 = {
    "omnigait": 9_963_266,
    **{f"gaitbase-{name}": 7_821_504 for name in ("rgb_sils", "ir_sils")},
    **{f"gaitbase-{name}": 7_822_656 for name in ("rgb", "event", "ir", "depth", "lidar_depth", "radar_depth")},
    "crossmodal-ir_sils-rgb_sils": 10_820_736,
    **{f"crossmodal-{name}-rgb_sils": 10_821_888 for name in ("depth", "lidar_depth", "radar_depth")},
    **{f"crossmodal-{pair}": 10_821_888 for pair in ("depth-ir_sils", "ir_sils-lidar_depth", "ir_sils-radar_depth")},
    **{
        f"crossmodal-{pair}": 10_823_040
        for pair in ("depth-lidar_depth", "depth-radar_depth", "lidar_depth-radar_depth")
    },
    **{f"multigaitpp-{name}": 11_920_448 for name in ("event", "depth", "lidar_depth")},
    "multigaitpp-heatmap": 11_919_872,
}
OWN = ("omnigaitpp", "omnigait-any", "omnigait-sim")
PUBLISHED = [name for name in recipe_names() if not name.endswith("-tiny") and name not in OWN]


@pytest.mark.parametrize("name", TABLE_9)
def test_parameters_match_the_paper(name):
    assert measure(load_recipe(name).build_config())[0] == TABLE_9[name]


@pytest.mark.parametrize(("name", "paper"), [("gaitbase-rgb", 51.818e9), ("crossmodal-depth-rgb_sils", 103.495e9)])
def test_macs_match_the_papers_flops(name, paper):
    assert measure(load_recipe(name).build_config())[1] == pytest.approx(paper, rel=0.007)


def test_there_are_38_published_recipes_that_keep_the_references_sampling():
    assert len(PUBLISHED) == 38
    for recipe in map(load_recipe, PUBLISHED):
        assert (recipe.batch.missing_streams, recipe.batch.shared_draws) == ("drop", False)
        assert recipe.augment.image.rotate_as_published


def test_every_family_has_a_tiny_recipe():
    assert [load_recipe(f"{name}-tiny").model["type"] for name in MODELS] == list(MODELS)


def test_omnigait_is_the_published_recipe():
    recipe = load_recipe("omnigait")
    assert (recipe.batch.people, recipe.batch.walks, recipe.batch.frames, recipe.batch.ordered) == (8, 4, 16, False)
    assert recipe.optimizer.model_dump() == {"type": "sgd", "lr": 0.1, "weight_decay": 5e-4, "momentum": 0.9}
    assert (recipe.schedule.milestones, recipe.steps) == ((20_000, 40_000, 50_000), 60_000)
    assert (recipe.augment.image.perspective, recipe.augment.image.flip, recipe.augment.image.rotation) == (0.2,) * 3


def test_a_file_extends_files_and_names_and_overrides_win(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: [omnigait, _corrected]\noptimizer: {lr: 1e-2}\n")
    (tmp_path / "mine.yaml").write_text(
        "extends: base.yaml\nschedule: {type: cosine}\nmixed_precision: no\n", "utf-8-sig"
    )
    recipe = load_recipe(tmp_path / "mine.yaml", ["batch.frames=4", "model.streams=[depth, rgb]"])
    assert (recipe.optimizer.lr, recipe.optimizer.momentum, recipe.schedule.type) == (0.01, 0.9, "cosine")
    assert (recipe.batch.frames, recipe.batch.shared_draws, recipe.mixed_precision) == (4, True, False)
    assert recipe.build_config().outputs == ["depth", "rgb"]


def faults_of(recipe):
    batch = recipe.batch
    return [batch.missing_streams == "drop", not batch.shared_draws, recipe.augment.image.rotate_as_published]


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_file_inherits_all_but_the_references_faults(tmp_path, name):
    (tmp_path / "base.yaml").write_text(f"extends: {name}\n")
    (tmp_path / "mine.yaml").write_text("extends: base.yaml\n")
    mine = load_recipe(tmp_path / "mine.yaml")
    assert not any(faults_of(mine)) and not mine.reference_faults() and "published" not in mine.description
    (tmp_path / "faithful.yaml").write_text(f"extends: [{name}, _published]\n")
    assert load_recipe(tmp_path / "faithful.yaml") == load_recipe(name).model_copy(update={"description": ""})


def test_faults_stay_where_they_are_asked_for(tmp_path):
    assert not any(any(faults_of(load_recipe(name))) for name in recipe_names() if name not in PUBLISHED)
    published = load_recipe("omnigait", ["steps=10"])
    assert all(faults_of(published))
    (tmp_path / "stored.yaml").write_text(yaml.safe_dump(published.model_dump(mode="json")))
    assert load_recipe(tmp_path / "stored.yaml") == published
    (tmp_path / "one.yaml").write_text("extends: omnigait\nbatch: {shared_draws: false}\n")
    assert faults_of(load_recipe(tmp_path / "one.yaml")) == [False, True, False]


def test_the_corrections_that_are_advised_undo_the_faults():
    assert not any(faults_of(load_recipe("omnigait", list(load_recipe("omnigait").reference_faults()))))
    assert list(load_recipe("gaitbase-depth").reference_faults()) == ["augment.image.rotate_as_published=false"]
    assert not load_recipe("gaittr").reference_faults()


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("gaitbase-tiny", ["batch.people=1", "batch.walks=1"], "batch.people is 1"),
        ("gaitbase-tiny", ["batch.people=1"], "batch.people is 1"),
        ("gaitbase-tiny", ["model.softmax_weight=0", "model.triplet_weight=0"], "Every loss has the weight 0"),
        ("gaitset-tiny", ["batch.walks=1"], "batch.walks is 1"),
        ("gaitgraph2-tiny", ["batch.walks=1"], "batch.walks is 1"),
        ("crossmodal-tiny", ["outputs={others: 1}"], "needs both streams"),
    ],
)
def test_a_recipe_that_cannot_learn_is_refused(name, overrides, message):
    with pytest.raises(MMGaitError, match=message):
        load_recipe(name, overrides)


@pytest.mark.parametrize("name", ["gaitbase-tiny", "gaitgraph-tiny"])
def test_one_walk_a_person_is_enough_with_a_classifier_or_two_clips(name):
    assert load_recipe(name, ["batch.walks=1"]).batch.batch_size == 8


def test_each_cpu_process_needs_two_walks(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    load_recipe("gaitbase-tiny").check_ranks(16)
    with pytest.raises(MMGaitError, match="Each of 32 CPU processes would get one walk"):
        load_recipe("gaitbase-tiny").check_ranks(32)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stepz=3", "stepz: unknown key"),
        ("optimizer.learning_rate=1", "optimizer.learning_rate: unknown key"),
        ("model.chanels=[4]", "Unknown omnigait setting 'chanels'. Did you mean 'channels'"),
        ("batch.people=many", "batch.people: .* got 'many'"),
        ("model.type=resnet", "Unknown model type 'resnet'"),
        ("optimizer={type: adam, momentum: 1}", "must be below 1"),
        ("steps", "takes key=value"),
        ("steps=[", "not valid YAML"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(MMGaitError, match=message):
        load_recipe("omnigait", [override])


def test_a_repeated_key_is_not_dropped_silently(tmp_path):
    (tmp_path / "twice.yaml").write_text("extends: omnigait\nbatch: {people: 2}\nbatch: {walks: 2}\n")
    with pytest.raises(MMGaitError, match="repeats 'batch' on line 3"):
        load_recipe(tmp_path / "twice.yaml")


def test_unknown_and_circular_recipes(tmp_path):
    with pytest.raises(MMGaitError, match="Did you mean 'omnigait'"):
        load_recipe("omnigate")
    (tmp_path / "loop.yaml").write_text("extends: loop.yaml\n")
    with pytest.raises(MMGaitError, match="extends itself"):
        load_recipe(tmp_path / "loop.yaml")
