import io
from zipfile import ZipFile

import httpx2
import pytest
from huggingface_hub import constants

from mmgait_hf.errors import MMGaitError
from mmgait_hf.sensors.pose_weights import WEIGHTS_VARIABLE, WHEEL_URL, load_weights

BOTH_WAYS_OUT = r"--weights or MMGAIT_POSE_WEIGHTS.*--method background"


def wheel_of(weights):
    with ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in weights.items():
            archive.writestr(f"mediapipe/modules/{name}", data)
    return content.getvalue()


@pytest.fixture
def serve(pose_weights, tmp_path, monkeypatch):
    """An empty cache, and a stand-in for PyPI that lists the requests."""
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "cache"))

    def start(status, content=b""):
        def get(url, **_):
            requests.append(url)
            return httpx2.Response(status, content=content, request=httpx2.Request("GET", url))

        requests = []
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(httpx2, "get", get)
        return requests

    return start


def test_weights_are_fetched_once_and_again_if_damaged(pose_weights, serve, tmp_path, caplog):
    requests = serve(200, wheel_of(pose_weights))
    assert load_weights() == load_weights() == pose_weights
    assert requests == [WHEEL_URL]
    assert caplog.text.count("Fetching") == 1
    next(tmp_path.rglob("*.tflite")).write_bytes(b"torn")
    assert load_weights() == pose_weights
    assert len(requests) == 2


@pytest.mark.parametrize(("status", "content"), [(503, b""), (200, b"<html>Log in"), (200, wheel_of({"a": b""}))])
def test_a_bad_download_is_refused_and_not_kept(serve, tmp_path, status, content):
    serve(status, content)
    with pytest.raises(MMGaitError, match=BOTH_WAYS_OUT):
        load_weights()
    assert not list(tmp_path.rglob("*.tflite"))


def test_offline_one_error_gives_both_ways_out(serve):
    with pytest.raises(MMGaitError, match=f"HF_HUB_OFFLINE.*{BOTH_WAYS_OUT}"):
        load_weights()


def test_a_folder_may_hold_the_files_or_the_wheel(pose_weights, serve, tmp_path, monkeypatch):
    for name, content in pose_weights.items():
        (tmp_path / name).write_bytes(content)
    assert load_weights(tmp_path) == pose_weights
    (tmp_path / name).write_bytes(content[::-1])
    with pytest.raises(MMGaitError, match=f"{name} is not the file of mediapipe"):
        load_weights(tmp_path)
    (tmp_path / "mediapipe-0.10.21-cp312-cp312-win_amd64.whl").write_bytes(wheel_of(pose_weights))
    monkeypatch.setenv(WEIGHTS_VARIABLE, str(tmp_path))
    assert load_weights() == pose_weights
