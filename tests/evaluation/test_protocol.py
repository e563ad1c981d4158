import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.protocol import load_protocol


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_keeps_its_labels_as_typed(tmp_path, encoding):
    path = tmp_path / "mmgait.yaml"
    path.write_text("gallery: [010, 1.50, no]\nprobes:\n  01: 00\nsame_view: only\n", encoding, newline="\r\n")
    protocol = load_protocol(path)
    assert (protocol.gallery, protocol.probes) == (["010", "1.50", "no"], {"01": ["00"]})
    assert (protocol.name, protocol.same_view) == ("mmgait.yaml", "only")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gallery: [a]\nprobes: {x: [b]}\nsameview: only", "sameview: unknown key\nValid keys: .*same_view"),
        ("gallery: [a]\nprobes: {x: [b]}\nsame_view: true", "'exclude', 'include' or 'only', got 'true'"),
        ("gallery: [a]\nprobes: {x: [b]}\ndistractors: yes", "distractors: .*'none' or 'all', got 'yes'"),
        ("gallery:\nprobes: {x: [b]}", "gallery"),
        ("gallery: [a]\nprobes: [b]", "probes: .*dictionary"),
        ("gallery: [a]", "probes: Field required"),
        ("gallery: [a", "not valid YAML"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, text, message):
    (tmp_path / "protocol.yaml").write_text(text)
    with pytest.raises(MMGaitError, match=message):
        load_protocol(tmp_path / "protocol.yaml")


def test_an_unknown_name_lists_the_built_in_protocols():
    with pytest.raises(MMGaitError, match=r"Did you mean 'casia-b'.*sustech1k.*YAML file"):
        load_protocol("casia_b")


def test_a_condition_takes_its_passes_along_unless_they_are_named():
    protocol = load_protocol({"gallery": "NM-01", "probes": {"NM": ["NM-02", "NM-01-003"]}})
    conditions = {"NM-01", "NM-01-001", "NM-01-002", "NM-01-003", "NM-011", "NM-01-02", "NM-02-001"}
    assert protocol.select(protocol.gallery, conditions) == {"NM-01", "NM-01-001", "NM-01-002"}
    assert protocol.select(protocol.probes["NM"], conditions) == {"NM-01-003", "NM-02-001"}
