import os
import runpy
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from mmgait_hf import MMGaitError
from mmgait_hf.demo import server
from mmgait_hf.publishing import push_dataset, push_model, push_space, space

ROOT = Path(__file__).parents[2]
START = """
import runpy, urllib.request
from mmgait_hf.demo import server

def serve_once(exhibit, host):
    with server.serve(exhibit, host) as page:
        print(server.__file__, exhibit.model.name_or_path, urllib.request.urlopen(page.local_url).status)

server.serve_until_stopped = serve_once
runpy.run_path("app.py", run_name="__main__")
"""


def check_out(repo, folder):
    for name, content in repo.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def declared_for(extra):
    """What pyproject.toml installs for the package with this extra."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = set(map(Requirement, project["dependencies"] + project["optional-dependencies"][extra]))
    own = {each for each in listed if each.name == project["name"]}
    return (listed - own).union(*(declared_for(name) for each in own for name in each.extras))


def test_a_space_starts_from_its_own_files(hub, copy, command, tmp_path):
    command("push", "space", "lab/demo", "--model", copy("run"), "--people", 2, "--views", 2)
    repo = hub.repos["space", "lab/demo"]
    folder = check_out(repo, tmp_path / "space").resolve()
    assert repo.visibility == "private"
    assert [name for name in repo.files if name.endswith(".safetensors")] == ["model/model.safetensors"]
    # Without `site`, the dependencies can be imported, but an editable install of the package cannot.
    env = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib"), "GRADIO_SERVER_NAME": "127.0.0.1"}
    started = subprocess.run([sys.executable, "-S", "-c", START], cwd=folder, env=env, capture_output=True, text=True)
    assert started.stdout.split() == [str(folder / "mmgait_hf/demo/server.py"), "model", "200"], started


def test_the_default_space_is_the_one_in_the_checkout_with_the_whole_package(hub):
    push_space("lab/demo", visibility="public")
    files = hub.repos["space", "lab/demo"].files
    for name in ("app.py", "README.md"):
        assert files[name] == (ROOT / "spaces" / name).read_bytes()
    package = (path for path in space.PACKAGE.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts)
    wanted = {path.relative_to(space.PACKAGE.parent).as_posix() for path in package}
    wanted -= {f"mmgait_hf/demo/model/{name}" for name in space.PACKAGED_FILES}  # the model that it does not show
    assert set(files) == wanted | {".gitattributes", "README.md", "app.py", "requirements.txt"}
    for text in (files["requirements.txt"].decode(), (ROOT / "spaces/requirements.txt").read_text()):
        assert {Requirement(line) for line in text.splitlines() if not line.startswith("#")} == declared_for("demo")
    sdk_version = yaml.safe_load(files["README.md"].split(b"---")[1])["sdk_version"]
    assert [sdk_version in each.specifier for each in declared_for("demo") if each.name == "gradio"] == [True]


def test_a_space_keeps_the_commits_that_were_checked(hub, copy, people, command, monkeypatch, tmp_path):
    push_model(copy("run"), "lab/net")
    push_dataset(people, "lab/walks")
    Path("mine.yaml").write_text("# Without Ada\ngallery: [NM-01]\nprobes: {010: [NM-02]}\n", encoding="utf-16")
    assert "app.py" in command("push", "space", "lab/demo", "--model", "lab/net", "--data", "lab/walks", "--dry-run")
    assert ("space", "lab/demo") not in hub.repos
    push = push_space("lab/demo", "lab/net", "lab/walks", protocol="mine.yaml", people=3)
    assert "HF_TOKEN" in str(push)
    protocol = yaml.safe_load(hub.repos["space", "lab/demo"].files["protocol.yaml"].decode())
    assert protocol == {"gallery": ["NM-01"], "probes": {"010": ["NM-02"]}}
    assert b"Ada" not in hub.repos["space", "lab/demo"].files["protocol.yaml"]
    push_dataset(copy("dataset", "recorded", "<b>a study</b>"), "lab/walks", overwrite=True, confirm_real_data=True)
    shown = []
    monkeypatch.setattr(server, "serve_until_stopped", lambda exhibit, *address: shown.append(exhibit))
    runpy.run_path(check_out(hub.repos["space", "lab/demo"], tmp_path / "space") / "app.py", run_name="__main__")
    command("demo", "--model", "lab/net", "--data", f"lab/walks@{shown[0].store.folder.name}", "--people", 3)
    for exhibit in shown:
        assert exhibit.store.source.kind == "simulated"
        assert {walk.subject for walk in exhibit.walks} == {"0009", "0010", "0011"}

    with pytest.raises(MMGaitError, match=r"The data is recorded.*wholly simulated"):
        push_space("lab/open", "lab/net", "lab/walks", visibility="public", confirm_real_data=True)
    with pytest.raises(MMGaitError, match="not confirmed"):
        push_space("lab/demo", "lab/net", "lab/walks", overwrite=True)
    push_space("lab/demo", "lab/net", "lab/walks", overwrite=True, confirm_real_data=True)
    files = hub.repos["space", "lab/demo"].files
    card = files["README.md"].decode()
    assert "protocol.yaml" not in files
    assert "Keep it private" in card and "<b>" not in card
    assert "simulated" not in yaml.safe_load(card.split("---")[1])["short_description"]


def test_a_space_that_would_leak_or_fail_is_refused(hub, people):
    hub.add("space", "lab/protected", visibility="protected")
    hub.add("space", "lab/taken", {"app.py": b"print('theirs')"})
    for repo, options, message in (
        ("lab/protected", {}, "everybody can use its app"),
        ("lab/taken", {}, "holds another space"),
        ("lab/demo", {"visibility": "gated"}, "cannot gate a Space"),
        ("lab/demo", {"data": people}, "mmgait push dataset"),
        ("lab/demo", {"protocol": "sustech1k"}, "sustech1k"),
    ):
        with pytest.raises(MMGaitError, match=message):
            push_space(repo, **options)
    assert not hub.uploads
