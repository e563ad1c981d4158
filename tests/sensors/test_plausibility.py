"""The same walk in any form gives the same stream or a refusal, and a good walk passes untouched."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mmgait_hf.data.recordings import as_recording, convert
from mmgait_hf.data.store import GaitStore
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS
from mmgait_hf.processing.walks import list_walks
from mmgait_hf.sensors.align import align_silhouette
from mmgait_hf.sensors.plausibility import check, check_length
from mmgait_hf.sensors.space import METRES
from plausible_walks import PARTS, body_parts, clouds, masks, soft_masks
from pose_walks import pixels

SILHOUETTES, LIDAR, RADAR = (STREAMS[name] for name in ("rgb_sils", "lidar_pcd", "radar_pcd"))
SEEDS = range(12)

MASK_FORMS = {
    "inverted": lambda parts, random: np.where(parts, 0, 255).astype(np.uint8),
    "inverted 0/1": lambda parts, random: (parts == 0).astype(np.uint8),
    "inverted booleans": lambda parts, random: parts == 0,
    "one label": lambda parts, random: (parts > 0) * random.integers(1, 192),
    "instance number": lambda parts, random: (parts > 0) * random.integers(256, 65536),
    "body parts": lambda parts, random: parts,
    "body parts as floats": lambda parts, random: parts.astype(np.float32),
    "spread labels": lambda parts, random: np.append(0, random.permutation([60, 130, 200, 255]))[parts],
    "low labels beside 255": lambda parts, random: np.array([0, 255, 1, 2, 3])[parts],
    "inverted labels": lambda parts, random: 255 - parts * (255 // PARTS),
    "grey background": lambda parts, random: np.where(parts, 255, random.integers(1, 120)),
    "photo on black": lambda parts, random: (parts > 0) * random.integers(40, 160, parts.shape),
}


@pytest.mark.parametrize("form", MASK_FORMS)
def test_any_coding_of_a_mask_gives_the_same_frames_and_is_counted(form):
    for seed in SEEDS:
        found, changes = convert(SILHOUETTES, MASK_FORMS[form](body_parts(seed=seed), np.random.default_rng(seed)))
        assert_array_equal(found, masks(seed=seed), strict=True)
        assert changes


def test_a_grey_half_of_a_body_is_no_shadow():
    halves = np.where(np.arange(64)[:, None] < 32, masks(), masks() // 2)
    assert_array_equal(as_recording(SILHOUETTES, halves), masks())


def test_a_small_figure_in_frames_of_the_models_size_is_aligned():
    scenes = np.pad(masks()[:, ::2, ::2], ((0, 0), (25, 7), (2, 30)))
    found, changes = convert(SILHOUETTES, scenes)
    found, true = found > 127, np.array(list(map(align_silhouette, masks()))) > 127
    assert (found & true).sum() / (found | true).sum() > 0.8
    assert changes == ["masks whose figure does not fill the height, aligned on the person"]


@pytest.mark.parametrize("axes", [(1, 2, 0), (0, 2, 1)], ids=["time last", "transposed"])
def test_masks_with_their_axes_in_another_order_are_refused(axes):
    with pytest.raises(MMGaitError, match="lies from side to side"):
        convert(SILHOUETTES, np.array(list(map(align_silhouette, masks()))).transpose(axes))


@pytest.mark.parametrize("blur", [0.5, 1, 2])
def test_soft_edges_are_kept_in_any_coding(blur):
    for seed in SEEDS:
        soft = soft_masks(seed=seed, blur=blur)
        assert check(SILHOUETTES, soft)[0] is soft
        for form in (255 - soft, soft / 255, 1 - soft / 255):
            assert_array_equal(as_recording(SILHOUETTES, form), soft)


def test_a_hazy_background_becomes_black():
    hazy = np.maximum(masks(), np.random.default_rng(0).integers(0, 12, masks().shape, np.uint8))
    assert_array_equal(as_recording(SILHOUETTES, hazy), masks())


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("coding", [np.asarray, np.invert])
def test_blank_masks_are_dropped_or_stood_in_for(level, coding):
    gappy = coding(np.insert(masks(), [0, 3, 3, 8], level, axis=0))
    assert_array_equal(as_recording(SILHOUETTES, gappy), masks())
    assert_array_equal(
        as_recording(SILHOUETTES, gappy, keep_length=True), masks()[[0, 0, 1, 2, 2, 2, 3, 4, 5, 6, 7, 7]]
    )


@pytest.mark.parametrize(
    ("name", "frames", "message"),
    [
        *(("ir_sils", np.full((9, 64, 64), level, np.uint8), "9 blank masks") for level in (0, 1, 128, 255)),
        ("rgb_sils", np.pad(np.full((9, 2, 2), 255, np.uint8), [(0,), (31,), (31,)]), "9 blank masks"),
        ("rgb_sils", masks() // 4 + np.arange(60, 188, 2, np.uint8), "not a mask"),
        ("rgb", np.zeros((9, 3, 64, 64), np.uint8) + np.uint8([0, 200, 0])[:, None, None], "9 blank frames"),
    ],
)
def test_a_walk_without_a_figure_is_refused(name, frames, message):
    with pytest.raises(MMGaitError, match=f"^{name}: .*{message}"):
        as_recording(STREAMS[name], frames)


@pytest.mark.parametrize("stream", [LIDAR, RADAR], ids=lambda stream: stream.name)
def test_a_cloud_passes_only_in_metres_with_z_up(stream):
    for seed in SEEDS:
        walk = clouds(seed=seed, points=np.random.default_rng(seed).integers(12, 300))
        assert check(stream, walk)[0] is walk
        for units in METRES.keys() - {"m"}:
            with pytest.raises(MMGaitError, match=f"look like {units}: multiply them by {METRES[units]}"):
                check(stream, [points / METRES[units] for points in walk])
        for axes, up in (([0, 2, 1], "y"), ([2, 1, 0], "x")):
            with pytest.raises(MMGaitError, match=f"stands along {up}"):
                check(stream, [points[:, axes] for points in walk])


@pytest.mark.parametrize("stream", [LIDAR, RADAR], ids=lambda stream: stream.name)
@pytest.mark.parametrize("odd", [(33, 0, 0), (3, 0, -1e30), (np.nan, 0, 1), (1, np.inf, 1), (0, 0, 0)])
def test_points_that_are_nobodys_are_dropped_and_counted(stream, odd):
    for seed in SEEDS:
        random, walk = np.random.default_rng(seed), clouds(seed=seed, points=5 + 9 * seed)
        found, changes = check(stream, [np.insert(points, random.integers(5), odd, axis=0) for points in walk])
        assert_array_equal(found, walk)
        assert len(changes) == 1


def test_a_sparse_radar_cloud_with_ghosts_and_gaps_is_left_alone():
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        walk = [points[: random.integers(0, 4 + 2 * seed)] for points in clouds(30, seed)]
        walk = [
            points + random.normal(0, (1, 1, 2), points.shape) * (random.random((len(points), 1)) < 0.2)
            for points in walk
        ]
        assert check(RADAR, walk)[0] is walk


def test_a_whole_scene_is_refused():
    room = list(np.random.default_rng(0).uniform(0, (12, 9, 2.5), (8, 500, 3)))
    with pytest.raises(MMGaitError, match="Pass one person"):
        check(LIDAR, room)


def test_depth_in_millimetres_or_metres_is_drawn_in_grey():
    millimetres = np.where(masks(), 3000, 8000).astype(np.uint16)
    expected = np.where(masks(), 76, 204)[:, None].repeat(3, 1)
    for form in (millimetres, millimetres[..., None], millimetres.astype(np.float32), millimetres / 1000.1):
        assert np.abs(as_recording(STREAMS["depth"], form) - expected).max() <= 1


def test_the_simulators_walks_pass_untouched(people):
    store = GaitStore(people, "test")
    for name in store.streams:
        for walk in filter(lambda walk: store.has(name, walk), store.walks):
            assert check(STREAMS[name], store.read(name, walk))[1] == []


@pytest.mark.parametrize(("stream", "walk"), [(SILHOUETTES, list(masks(6))), (RADAR, clouds(6))])
def test_only_distinct_frames_that_show_something_make_a_walk_long_enough(stream, walk):
    check_length(stream, walk)
    blank = walk[0][:0] if stream is RADAR else walk[0] * 0
    for short, count in ((walk[:1], 1), (walk[:5], 5), (walk[:2] * 20, 2), ([*walk[:5], blank], 5)):
        with pytest.raises(MMGaitError, match=f"^{stream.name}: the walk has {count} distinct .* at least 6"):
            check_length(stream, short)


@pytest.mark.parametrize(
    ("name", "frame"), [("pose2d", (17, 3)), ("rgb_sils", (64, 64)), ("ir", (3, 64, 64)), ("lidar_pcd", (50, 3))]
)
def test_several_people_in_each_frame_are_not_taken_for_a_batch(name, frame):
    stream, array = STREAMS[name], np.random.default_rng(0).random((30, 2, *frame))
    with pytest.raises(MMGaitError, match=r"shape \(30, 2, .*several people"):
        list_walks(stream, array)
    assert len(list_walks(stream, array[:, :1])) == 1
    assert len(list_walks(stream, array.swapaxes(0, 1))) == 2


def test_many_people_in_each_frame_are_told_from_a_batch_by_their_motion():
    random, stream = np.random.default_rng(0), STREAMS["pose2d"]
    crowd = random.uniform(0, 500, (8, 17, 3)) + random.normal(0, 3, (30, 8, 17, 3)).cumsum(0)
    for form in (crowd, [people[: 1 + frame % 3] for frame, people in enumerate(crowd)]):
        with pytest.raises(MMGaitError, match="several people"):
            list_walks(stream, form)
    assert len(list_walks(stream, crowd.swapaxes(0, 1))) == 8


@pytest.mark.parametrize("padding", [0, -1, -999])
def test_padding_is_dropped_even_where_it_outnumbers_the_points(padding):
    padded = [np.pad(points, ((0, 4 * len(points)), (0, 0)), constant_values=padding) for points in clouds()]
    assert_array_equal(np.concatenate(as_recording(LIDAR, padded)), np.concatenate(clouds()))


def test_map_coordinates_are_refused_since_float32_would_blur_the_body():
    with pytest.raises(MMGaitError, match="4,200 km from the origin"):
        as_recording(LIDAR, [points + np.array([5e5, 4.2e6, 30]) for points in clouds()])


@pytest.mark.parametrize("confidence", [-1, 0, 1])
def test_a_2d_joint_at_minus_one_is_missing(confidence):
    marked, expected = pixels(), pixels().astype(np.float32)
    marked[:, 3], expected[:, 3] = (-1, -1, confidence), 0
    assert_array_equal(as_recording(STREAMS["pose2d"], marked), expected)
