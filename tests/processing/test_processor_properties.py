"""What holds for every processor, whatever it is given."""

from contextlib import suppress

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS
from mmgait_hf.processing.clouds import CloudProcessor
from mmgait_hf.processing.poses import PoseProcessor
from mmgait_hf.processing.processor import GaitProcessor

LONGEST = 4
IMAGES = GaitProcessor(max_frames=LONGEST, frame_size=8, crop_width=6)
PROCESSORS = {
    "rgb": IMAGES,
    "rgb_sils": IMAGES,
    "heatmap": IMAGES,
    "pose2d": PoseProcessor(max_frames=LONGEST, fill_gaps=True, body_height=225),
    "lidar_pcd": CloudProcessor(max_frames=LONGEST, num_points=8),
}
examples = settings(derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=HealthCheck)


@st.composite
def walks_of(draw, stream):
    frames, random = draw(st.integers(1, 6)), np.random.default_rng(draw(st.integers(0, 2**32)))
    if stream.kind == "cloud":
        return [random.uniform(1, (2, 2, 3), (random.integers(1, 13), 3)).astype(np.float32) for _ in range(frames)]
    if stream.kind == "pose":
        return random.uniform(0, (4000, 4000, 1), (frames, 17, 3)).astype(np.float32)
    return random.integers(0, 256, (frames, *stream.frame_shape[:-2], 8, 8), np.uint8)


@pytest.mark.parametrize("name", PROCESSORS)
@examples
@given(st.data())
def test_a_batch_is_its_walks_one_by_one_and_leaves_them_alone(name, data):
    process, walks = PROCESSORS[name], data.draw(st.lists(walks_of(STREAMS[name]), min_size=1, max_size=3))
    before = [np.concatenate(walk).tobytes() for walk in walks]
    batch = process(**{name: walks})
    assert batch[f"{name}_lengths"].tolist() == [min(len(walk), LONGEST) for walk in walks]
    assert torch.equal(batch[name], torch.cat([process(**{name: [walk]})[name] for walk in walks]))
    assert batch[name].isfinite().all()
    assert [np.concatenate(walk).tobytes() for walk in walks] == before


SHAPES = st.sampled_from([(8, 8), (3, 8, 8), (2, 2, 8, 6), (17, 3), (2, 17, 3), (2, 17, 2), (4, 3)])
ANYTHING = st.recursive(
    st.none()
    | st.floats()
    | st.integers()
    | st.text(max_size=2)
    | arrays(
        scalar_dtypes() | st.just(np.float32), SHAPES | array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=3)
    ),
    lambda parts: (
        st.lists(parts, max_size=3)
        | st.dictionaries(st.sampled_from(["frames", "points", "points_per_frame"]), parts, max_size=3)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("name", PROCESSORS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(examples, max_examples=120)
@given(ANYTHING)
def test_anything_is_refused_or_packed_as_finite_frames(name, value):
    with suppress(MMGaitError):
        inputs = PROCESSORS[name](**{name: value})
        assert inputs[f"{name}_lengths"].min() > 0
        assert inputs[f"{name}_lengths"].sum() == len(inputs[name])
        assert inputs[name].isfinite().all()
