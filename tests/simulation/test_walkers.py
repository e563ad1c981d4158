from dataclasses import replace

import numpy as np
import pytest

from mmgait_hf.modalities import Walk
from mmgait_hf.simulation import Simulator, raycast
from mmgait_hf.simulation.motion import ANKLE_HEIGHT, HEEL, SIDES, TOE
from mmgait_hf.simulation.raycast import Grid, look

RATE = 50


@pytest.fixture(scope="module")
def scenes():
    simulator = Simulator(frames=120, frame_rate=RATE, heading_spread=0)
    return [simulator.scene(Walk(str(subject), "NM-01", "000")) for subject in range(20)]


def test_one_foot_is_always_on_the_floor_and_stays_put(scenes):
    for scene in scenes:
        feet = scene.person.body.feet
        contacts = [(f"{side} foot", (x * feet, 0, -ANKLE_HEIGHT)) for side in SIDES for x in (HEEL, TOE)]
        soles = np.stack([scene.motion.point(*contact) for contact in contacts], axis=1)
        np.testing.assert_allclose(soles[..., 2].min(1), 0, atol=1e-9)
        speeds = np.linalg.norm(np.diff(soles[..., :2], axis=0), axis=-1) * RATE
        assert np.median(speeds[soles[1:, :, 2] < 1e-6]) < 0.05


def test_people_walk_at_human_speeds(scenes):
    speeds = [np.diff(scene.motion.point("pelvis")[:, 0]).mean() * RATE for scene in scenes]
    assert 0.7 < min(speeds) < 1.15 < np.mean(speeds) < 1.4 < max(speeds) < 1.8


def test_arms_swing_against_the_leg_on_their_side(scenes):
    for scene in scenes:
        point = scene.motion.point
        elbow = point("left forearm") - point("left arm")
        ankle = point("left foot") - point("left thigh")
        assert np.corrcoef(elbow[:, 0], ankle[:, 0])[0, 1] < -0.8


def test_rays_hit_the_surface_of_the_solids(scenes):
    figure, motion = scenes[0].figure, scenes[0].viewpoint("test").motion[:1]
    sight = look(figure, motion, Grid((0.004, 0.006), spinning=True))
    points = sight.points(*sight.materials.nonzero())
    gaps = []
    for bone, origin, axes, length, taper in zip(
        figure.bones, figure.origins, figure.axes, figure.lengths, figure.tapers, strict=True
    ):
        on_bone = (points - motion.origins[0, bone]) @ np.linalg.inv(motion.axes[0, bone]).T
        local = (on_bone - origin) @ np.linalg.inv(axes).T
        sweep = np.linspace(0, 1, 200)
        distances = np.linalg.norm(local[:, None] - sweep[:, None] * (0, 0, length), axis=-1)
        gaps.append((distances - 1 - sweep * (taper - 1)).min(1))
    assert len(points) > 200
    np.testing.assert_allclose(np.min(gaps, axis=0), 0, atol=0.01)


@pytest.mark.parametrize("spinning", [False, True])
def test_bounding_boxes_lose_no_hit(monkeypatch, spinning):
    scene = Simulator().scene(Walk("1", "BG-01", "072"))
    job = scene.figure, scene.viewpoint("test", level=True).motion[::8], Grid((0.003, 0.003), spinning)
    tight, bounds = look(*job), raycast._bounds
    monkeypatch.setattr(raycast, "_bounds", lambda *args: (bounds(*args)[0] - 5, bounds(*args)[1] + 5))
    np.testing.assert_array_equal(look(*job).depth[:, 5:-5, 5:-5], tight.depth)


def test_conditions_change_the_outfit_but_not_the_body():
    normal, again, bag, changed = (
        Simulator().scene(Walk("7", condition, "090")).person for condition in ("NM-01", "NM-02", "BG-01", "CL-01")
    )
    assert len({replace(person.body, hair_volume=1) for person in (normal, again, bag, changed)}) == 1
    assert normal.gait != again.gait
    assert normal.outfit.top == again.outfit.top == bag.outfit.top != changed.outfit.top
    assert np.array_equal(normal.outfit.colours, bag.outfit.colours)
    assert not np.array_equal(normal.outfit.colours, changed.outfit.colours)
    assert bag.outfit.backpack > normal.outfit.backpack == changed.outfit.backpack == 0
