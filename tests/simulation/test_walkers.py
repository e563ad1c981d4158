from dataclasses import replace

import numpy as np
import pytest

from mmgait_hf.modalities import Walk
from mmgait_hf.simulation import Simulator, raycast
from mmgait_hf.simulation.chance import generator
from mmgait_hf.simulation.figure import build_figure
from mmgait_hf.simulation.motion import ANKLE_HEIGHT, HEEL, SIDES, TOE, walk
from mmgait_hf.simulation.person import Material, draw_person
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


def with_habit(scene, pockets):
    body, gait = scene.person.body, scene.person.gait
    gait = replace(gait, posture=replace(gait.posture, pockets=pockets))
    return walk(body, gait, np.arange(120) / RATE, generator("habit"))


def test_free_arms_swing_against_the_leg_on_their_side(scenes):
    correlations = []
    for scene in scenes:
        point = with_habit(scene, pockets=0).point
        elbow = point("left forearm") - point("left arm")
        ankle = point("left foot") - point("left thigh")
        correlations.append(np.corrcoef(elbow[:, 0], ankle[:, 0])[0, 1])
    # In the motion capture they range from -0.95 to -0.71, around -0.89.
    assert np.median(correlations) < -0.85 and max(correlations) < -0.7


def test_hands_in_pockets_stay_at_the_hips(scenes):
    for scene in scenes:
        point = with_habit(scene, pockets=2).point
        wrist = point("left forearm", (0, 0, -scene.person.body.forearm_length)) - point("left thigh")
        assert np.linalg.norm(wrist, axis=1).max() < 0.22


def test_the_pelvis_and_feet_move_as_in_the_motion_capture(scenes):
    def measure(scene):
        pelvis, left, right = (scene.motion.point(bone) for bone in ("pelvis", "left foot", "right foot"))
        reach = (left - pelvis)[:, 0]
        sizes = [*np.ptp(pelvis[:, 1:], axis=0), abs(left - right)[:, 1].mean(), reach.max(), reach.min()]
        return np.divide(sizes, scene.person.body.scale)

    # The medians of the markers in the comfortable walks: sway, bounce, step width, and the ankle's reach.
    np.testing.assert_allclose(
        np.median([*map(measure, scenes)], axis=0), [0.049, 0.032, 0.113, 0.296, -0.346], atol=0.02
    )


def test_sizes_go_together_as_in_the_survey():
    bodies = [draw_person(0, str(n), "NM-01", generator(n)).body for n in range(600)]
    men = np.array([(b.height, b.waist_breadth, b.waist_depth, b.shank) for b in bodies if not b.female])
    assert men[:, 0].mean() == pytest.approx(1.756, abs=0.015)
    assert np.mean([body.height for body in bodies if body.female]) == pytest.approx(1.628, abs=0.015)
    _, breadth_with_depth, breadth_with_shank = np.corrcoef(men[:, 1:].T)[0]
    assert breadth_with_depth > 0.75 and abs(breadth_with_shank) < 0.3


def test_a_figure_is_as_tall_as_its_stature(scenes):
    for scene in scenes:
        body = scene.person.body
        crown = scene.motion.point("head", (0, 0, 0.172 * body.head))[:, 2].max()
        assert crown == pytest.approx(body.height, abs=0.05)


def test_no_solid_tapers_so_fast_that_one_end_swallows_the_other():
    for n in range(400):
        figure = build_figure(draw_person(0, str(n), f"BG-{n}", generator(n)))
        assert (figure.tapers > 0).all() and (abs(1 - figure.tapers) < figure.lengths).all()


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
    assert normal.body == again.body == bag.body == changed.body
    assert normal.outfit.top == again.outfit.top == bag.outfit.top != changed.outfit.top
    assert np.array_equal(normal.outfit.colours, bag.outfit.colours)
    assert not np.array_equal(normal.outfit.colours, changed.outfit.colours)
    assert (bag.outfit.bag, normal.outfit.bag, changed.outfit.bag) == ("backpack", None, None)


def test_later_bag_conditions_bring_other_bags():
    people = [draw_person(0, "7", f"BG-{n:02d}", generator(n)) for n in range(2, 30)]
    assert {person.outfit.bag for person in people} == {"backpack", "shoulder bag", "handbag"}
    assert all(Material.BAG in build_figure(person).materials for person in people)


def test_walks_differ_less_than_people_do():
    strides = np.array(
        [[draw_person(0, str(n), "NM-01", generator(n, again)).gait.stride for again in range(4)] for n in range(30)]
    )
    between_walks, between_people = strides.var(1, ddof=1).mean(0).sum(), strides[:, 0].var(0).sum()
    assert 0.02 < between_walks / between_people < 0.25
