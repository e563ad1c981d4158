"""Public recordings that the project may not ship. These tests skip without them."""

from pathlib import Path

import numpy as np
import pytest

from mmgait_hf.extraction import extract_clip

VIDEO = Path(__file__).parents[3] / "shared/real/one-by-one-person-detection.mp4"


@pytest.mark.skipif(not VIDEO.is_file(), reason="needs Intel's sample video")
def test_six_people_who_come_one_by_one_give_six_tracks(pose_weights):
    tracks = sorted(extract_clip(VIDEO, modalities="rgb_sils").tracks, key=lambda track: track.start)
    visits = [(7, 19), (24, 44), (52, 69), (76, 86), (94, 119), (125, 135)]
    np.testing.assert_allclose([(track.start, track.end) for track in tracks], visits, atol=1)
