"""The shape of a dressed person: a few dozen solids fixed to the bones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmgait_hf.simulation.motion import ANKLE_HEIGHT, BONES, HEEL, SIDES, TOE, Point
from mmgait_hf.simulation.person import Body, Material, Outfit, Person

_PADDING = {"t-shirt": -0.006, "shirt": -0.002, "hoodie": 0.008, "jacket": 0.014, "parka": 0.025, "coat": 0.018}
_EXTRA_LENGTH = {"jacket": 0.05, "hoodie": 0.03, "parka": 0.13, "coat": 0.22}
_OUTERWEAR = ("jacket", "parka", "coat")


class Solid(NamedTuple):
    """An ellipsoid swept from ``start`` to ``end`` on a bone, growing by the factor ``taper`` on the way."""

    bone: str
    material: Material
    start: Point
    end: Point
    radii: Point
    """Front to back (or up, for a solid that points forward), across, and along the sweep."""
    taper: float = 1.0


@dataclass(frozen=True)
class Figure:
    """Solids as arrays. In its own axes, each is a unit ball swept ``length`` along z to the radius ``taper``."""

    bones: np.ndarray
    materials: np.ndarray
    origins: np.ndarray
    axes: np.ndarray
    lengths: np.ndarray
    tapers: np.ndarray
    stripes: np.ndarray
    """Bands of `Material.TRIM` for each unit along z."""


def build_figure(person: Person) -> Figure:
    """Dress the person's skeleton."""
    body, outfit = person.body, person.outfit
    solids = [*_head(body, outfit), *_trunk(body, outfit), *_bag(body, outfit)]
    for side in SIDES:
        solids += [*_arm(body, outfit, side), *_leg(body, outfit, side)]
    bones, materials, starts, ends, radii, tapers = (np.array(column) for column in zip(*solids, strict=True))
    sweeps = ends - starts + [0, 0, 1e-4]  # gives a plain ellipsoid a direction
    lengths = np.linalg.norm(sweeps, axis=1)
    along = sweeps / lengths[:, None]
    across = np.cross(along, np.where(abs(along[:, :1]) < 0.8, [1, 0, 0], [0, 0, 1]))
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    axes = np.stack([np.cross(across, along), across, along], axis=-1) * radii[:, None]
    stripes = outfit.stripes_per_metre * radii[:, 2] * (materials == Material.TOP)
    indices = np.array([BONES.index(bone) for bone in bones])
    return Figure(indices, materials.astype(np.uint8), starts, axes, lengths / radii[:, 2], tapers, stripes)


def _ellipsoid(bone: str, material: Material, centre: Point, radii: Point) -> Solid:
    return Solid(bone, material, centre, centre, radii)


def _tube(
    bone: str, material: Material, top: float, bottom: float, radius: float, end_radius: float, depth: float = 1.0
) -> Solid:
    """A length of limb between two distances down its bone. It is ``depth`` times as deep as it is wide."""
    radii = (radius * depth**0.5, radius / depth**0.5, 0.8 * radius)
    return Solid(bone, material, (0, 0, -top), (0, 0, -bottom), radii, end_radius / radius)


def _hemmed(tube: Solid) -> Solid:
    """The same tube with flat ends, as cloth has."""
    return tube._replace(radii=(*tube.radii[:2], 0.02))


def _radius(girth: float) -> float:
    return girth / (2 * np.pi)


def _head(body: Body, outfit: Outfit) -> Iterator[Solid]:
    k, neck, hair = body.head, 0.95 * _radius(body.neck_girth), outfit.cut.hair
    length, breadth = body.head_length / 2, body.head_breadth / 2
    yield _tube("neck", Material.SKIN, 0.01, -0.11, 1.1 * neck, 0.95 * neck)
    face = (0.95 * length, breadth, 0.085 * k)
    yield Solid("head", Material.SKIN, (0.019, 0, 0.08 * k), (0.052 * k, 0, 0), face, 0.58)
    yield _ellipsoid("head", Material.SKIN, (0.105 * k, 0, 0.04 * k), (0.02, 0.014, 0.024))
    crown = (0.92 * length + hair, breadth + 0.8 * hair, 0.078 * k + hair)
    yield _ellipsoid("head", Material.HAIR, (0, 0, 0.096 * k), crown)
    if outfit.hair in ("bob", "long"):
        end, taper = ((-0.025, 0, 0.0), 1.05) if outfit.hair == "bob" else ((-0.085, 0, -0.14), 0.85)
        yield Solid("head", Material.HAIR, (-0.02, 0, 0.08), end, (0.065 + hair, breadth + hair, 0.05), taper)
    elif outfit.hair == "ponytail":
        yield Solid("head", Material.HAIR, (-0.11 * k, 0, 0.1), (-0.14 * k, 0, -0.06), (0.022 + hair,) * 3, 0.5)
    elif outfit.hair == "bun":
        yield _ellipsoid("head", Material.HAIR, (-0.095 * k, 0, 0.135 * k), (0.032 + hair,) * 3)


def _ease(outfit: Outfit) -> float:
    return max(outfit.cut.top + _PADDING[outfit.top], 0.003)


def _trunk(body: Body, outfit: Outfit) -> Iterator[Solid]:
    top, ease, tall, cut = Material.TOP, _ease(outfit), body.trunk, outfit.cut
    # The survey's chest breadth is that of the ribs alone, and a woman's chest depth includes the bust.
    chest_depth = body.chest_depth / 2 * (0.82 if body.female else 0.97) + 0.8 * ease
    chest_width = 0.56 * body.chest_breadth + ease
    hip_width, seat_depth = body.hip_breadth / 2, body.seat_depth / 2
    # Cloth hangs from the chest to the hips, and hides a waist that is narrower than they are.
    waist_depth, waist_width = (
        own + min(cut.drape, 1) * max(around - own, 0) + 1.3 * ease
        for own, around in (
            (body.waist_depth / 2, max(body.chest_depth / 2, seat_depth)),
            (body.waist_breadth / 2, (0.56 * body.chest_breadth + hip_width) / 2),
        )
    )
    paunch = 0.012 + 0.6 * (body.waist_depth / 2 - 0.11)

    chest, waist = (chest_depth, chest_width, 0.13), (waist_depth, waist_width, 0.1)
    yield Solid("chest", top, (0, 0, 0.125 * tall), (0.005, 0, 0), chest, waist_width / chest_width)
    yield Solid("waist", top, (paunch, 0, 0.06), (0.005, 0, 0.2 * tall), waist, min(chest_depth / waist_depth, 1))
    seat = (seat_depth + cut.thighs / 2, hip_width + cut.thighs / 2, 0.125)
    yield _ellipsoid("pelvis", Material.BOTTOM, (-0.024, 0, 0), seat)
    if body.female:
        bust = (0.07 + 0.8 * ease, 0.85 * chest_width, 0.075)
        yield _ellipsoid("chest", top, (0.59 * body.chest_depth - 0.075, 0, 0.075 * tall), bust)
    for sign in SIDES.values():
        tip = (-0.01, sign * (body.shoulder_offset - 0.015), body.shoulder_height - 0.005)
        radius = 0.02 + 0.09 * body.neck_girth + 0.5 * ease
        yield Solid("chest", top, (-0.025, sign * 0.025, 0.245 * tall), tip, (1.3 * radius, radius, radius), 0.85)

    hem = 0.06 - cut.hem - _EXTRA_LENGTH.get(outfit.top, 0)
    # A short top is gathered at the belt; a long one has to pass the seat.
    opening = 0.022 * max(cut.flare, 0) * (outfit.top in _OUTERWEAR)
    flare = 1 - 0.3 * hem + 4 * opening if hem < 0.04 else 0.92
    tails = (max(waist_depth, 0.95 * seat_depth + ease), max(waist_width, 0.95 * hip_width + ease), 0.04)
    end = (paunch / 2 - 0.015 + opening, 0, min(hem, 0.09))
    yield Solid("pelvis", top, (paunch - 0.012, 0, 0.19), end, tails, flare)
    if outfit.bottom == "skirt":
        yield Solid("pelvis", Material.BOTTOM, (-0.015, 0, 0), (0.01, 0, -0.3), (seat[0], seat[1], 0.03), 1.05)
    if outfit.top == "hoodie" or (outfit.top == "parka" and cut.collar > 1):
        yield _ellipsoid("chest", top, (-0.085, 0, 0.245 * tall), (0.075, 0.11, 0.075))
    if outfit.top != "t-shirt":
        collar = _radius(body.neck_girth) + 0.7 * ease * cut.collar
        yield _tube("neck", Material.TRIM, 0.02, -ease * cut.collar, 1.15 * collar, collar)


def _bag(body: Body, outfit: Outfit) -> Iterator[Solid]:
    size, back = outfit.bag_size, body.chest_depth / 2 + 0.8 * _ease(outfit)
    if outfit.bag == "backpack":
        x, radii = -back - 0.045 * size, (0.075 * size, 0.13 * size, 0.07)
        yield Solid("chest", Material.BAG, (x + 0.01, 0, 0.16), (x - 0.015, 0, 0.16 - 0.28 * size), radii, 1.2)
        for sign in SIDES.values():
            yield _ellipsoid("chest", Material.BAG, (0, sign * 0.09, 0.14 * body.trunk), (back, 0.022, 0.15))
    elif outfit.bag == "shoulder bag":
        y, radii = body.hip_breadth / 2 + 0.04, (0.15 * size, 0.06 * size, 0.04)
        yield Solid("pelvis", Material.BAG, (-0.07, y, 0.1), (-0.07, y, 0.1 - 0.18 * size), radii, 1.1)
    elif outfit.bag == "handbag":
        grip, radii = -body.forearm_length - 0.13, (0.14 * size, 0.05 * size, 0.04)
        yield Solid("left forearm", Material.BAG, (0, 0.02, grip), (-0.1 * size, 0.02, grip - 0.19 * size), radii, 1.15)


def _arm(body: Body, outfit: Outfit, side: str) -> Iterator[Solid]:
    arm, forearm, upper, lower = f"{side} arm", f"{side} forearm", body.arm_length, body.forearm_length
    # The survey measures these girths with the muscles flexed.
    biceps, elbow = 0.92 * _radius(body.arm_girth), 0.9 * _radius(body.forearm_girth)
    ease = 0.7 * _ease(outfit) * outfit.cut.sleeves
    if outfit.top == "t-shirt":
        yield _tube(arm, Material.TOP, 0.025, 0.5 * upper, biceps + 0.5 * ease, biceps + 1.2 * ease, 1.15)
        yield _tube(arm, Material.SKIN, 0.4 * upper, upper, 0.95 * biceps, 0.9 * elbow)
        yield _tube(forearm, Material.SKIN, 0.03, lower, elbow, 0.63 * elbow)
    else:
        yield _tube(arm, Material.TOP, 0.025, upper, biceps + 0.6 * ease, elbow + 1.1 * ease, 1.2)
        yield _tube(forearm, Material.TOP, 0, lower - 0.03, elbow + 1.1 * ease, 0.7 * elbow + 0.7 * ease, 1.15)
    yield Solid(forearm, Material.SKIN, (0, 0, -lower - 0.04), (0.01, 0, -lower - 0.1), (0.042, 0.029, 0.045), 0.75)


def _leg(body: Body, outfit: Outfit, side: str) -> Iterator[Solid]:
    thigh, shank, upper, lower, cut = f"{side} thigh", f"{side} shank", body.thigh_length, body.shank, outfit.cut
    groin, knee, calf = 0.95 * _radius(body.thigh_girth), 0.9 * _radius(body.knee_girth), _radius(body.calf_girth)
    if outfit.bottom == "trousers":
        # Trouser legs hang flat, so they look wider from the side than from the front.
        knee, depth = knee + 0.4 * cut.thighs + 0.42 * cut.cuffs, 1.03 + 4 * cut.cuffs
        yield _tube(thigh, Material.BOTTOM, 0.04, upper, groin + 0.7 * cut.thighs, knee, 1.1)
        yield _tube(shank, Material.BOTTOM, 0, lower - 0.025, knee, 0.6 * calf + 0.9 * cut.cuffs, depth)
    else:
        flare = cut.cuffs * (1.6 if outfit.bottom == "skirt" else 0.6)
        yield _hemmed(_tube(thigh, Material.BOTTOM, 0, 0.85 * upper, groin + cut.thighs, 0.75 * groin + flare, 1.15))
        yield _tube(thigh, Material.SKIN, 0.5 * upper, upper, 0.82 * groin, knee)
        yield _tube(shank, Material.SKIN, 0, lower, 0.95 * knee, 0.56 * calf)
    covering = Material.BOTTOM if outfit.bottom == "trousers" else Material.SKIN
    yield _ellipsoid(shank, covering, (-0.014, 0, -0.32 * lower), (calf, 0.97 * calf, 0.14))
    if outfit.top == "coat":
        yield _hemmed(_tube(thigh, Material.TOP, 0.02, 0.28 + 1.5 * cut.hem, groin + 0.015, groin + 0.025, 1.3))
    radius = 0.045 + cut.shoes
    heel, toe = (0.6 * HEEL * body.feet, 0, radius - ANKLE_HEIGHT), (TOE * body.feet, 0, 0.68 * radius - ANKLE_HEIGHT)
    yield Solid(f"{side} foot", Material.SHOES, heel, toe, (radius, 1.15 * radius, radius), 0.68)
