"""The shape of a dressed person: a few dozen solids fixed to the bones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmgait_hf.simulation.motion import ANKLE_HEIGHT, BONES, HEEL, SIDES, TOE, Point
from mmgait_hf.simulation.person import Body, Material, Outfit, Person

_PADDING = {"t-shirt": -0.003, "shirt": 0.0, "hoodie": 0.008, "jacket": 0.013, "coat": 0.015}
_EXTRA_LENGTH = {"jacket": 0.05, "hoodie": 0.02, "coat": 0.24}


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
    solids = [*_head(body, outfit), *_trunk(body, outfit), *_backpack(body, outfit)]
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


def _tube(bone: str, material: Material, top: float, bottom: float, radius: float, end_radius: float) -> Solid:
    """A round length of limb, between two distances down its bone."""
    return Solid(bone, material, (0, 0, -top), (0, 0, -bottom), (radius, radius, 0.8 * radius), end_radius / radius)


def _head(body: Body, outfit: Outfit) -> Iterator[Solid]:
    k, neck, hair = body.head, (0.054 - 0.008 * body.female) * body.girth**0.6, 0.011 * body.hair_volume
    yield _tube("neck", Material.SKIN, 0.01, -0.11, 1.1 * neck, 0.92 * neck)
    yield Solid("head", Material.SKIN, (0.015, 0, 0.08 * k), (0.05 * k, 0, 0), (0.09 * k, 0.074 * k, 0.085 * k), 0.58)
    yield _ellipsoid("head", Material.SKIN, (0.105 * k, 0, 0.04 * k), (0.02, 0.014, 0.024))
    crown = (0.09 * k + hair, 0.073 * k + hair, 0.076 * k + hair)
    yield _ellipsoid("head", Material.HAIR, (0.002, 0, 0.094 * k), crown)
    if outfit.hair in ("bob", "long"):
        end, taper = ((-0.025, 0, 0.0), 1.05) if outfit.hair == "bob" else ((-0.085, 0, -0.14), 0.85)
        yield Solid("head", Material.HAIR, (-0.02, 0, 0.08), end, (0.065 + hair, 0.076 * k + hair, 0.05), taper)
    elif outfit.hair == "ponytail":
        yield Solid("head", Material.HAIR, (-0.11 * k, 0, 0.1), (-0.14 * k, 0, -0.06), (0.025 + hair,) * 3, 0.5)
    elif outfit.hair == "bun":
        yield _ellipsoid("head", Material.HAIR, (-0.095 * k, 0, 0.135 * k), (0.035 + hair,) * 3)


def _ease(outfit: Outfit) -> float:
    return max(outfit.cut.top + _PADDING[outfit.top], 0.002)


def _trunk(body: Body, outfit: Outfit) -> Iterator[Solid]:
    top, ease, girth, female, tall = Material.TOP, _ease(outfit), body.girth, body.female, body.trunk
    chest_depth = (0.104 - 0.012 * female) * body.chest * girth + ease
    chest_width = 0.84 * body.shoulder_offset * girth**0.4 + ease
    waist_depth = (0.094 - 0.008 * female) * body.belly * girth**1.5 + 1.3 * ease
    waist_width = (0.136 - 0.016 * female) * body.belly**0.5 * girth**1.2 + 1.4 * ease
    hip_width = body.hip_offset + 0.075 * girth * body.leg_girth**0.5
    seat_depth = (0.103 + 0.006 * female) * body.seat * girth
    paunch = 0.6 * (waist_depth - 0.1)

    chest, waist = (chest_depth, chest_width, 0.125), (waist_depth, waist_width, 0.1)
    yield Solid("chest", top, (0, 0, 0.125 * tall), (0.005, 0, 0), chest, waist_width / chest_width)
    yield Solid("waist", top, (paunch, 0, 0.06), (0.005, 0, 0.2 * tall), waist)
    yield _ellipsoid("pelvis", Material.BOTTOM, (-0.018, 0, 0.01), (seat_depth, hip_width, 0.115))
    if female > 0.3:
        bust = (0.06 * girth + ease, 0.85 * chest_width, 0.065)
        yield _ellipsoid("chest", top, (0.062 * female * body.chest, 0, 0.085 * tall), bust)
    for sign in SIDES.values():
        tip = (-0.01, sign * (body.shoulder_offset - 0.015), body.shoulder_height - 0.005)
        radius = 0.052 * girth**0.5 + 0.6 * ease
        yield Solid("chest", top, (-0.025, sign * 0.025, 0.245 * tall), tip, (1.25 * radius, radius, radius), 0.8)

    hem = 0.06 - outfit.cut.hem - _EXTRA_LENGTH.get(outfit.top, 0)
    tails = (max(waist_depth, 0.93 * seat_depth + ease / 2), max(waist_width, 0.9 * hip_width + ease / 2), 0.04)
    yield Solid(
        "pelvis", top, (paunch / 2 - 0.008, 0, 0.14), (-0.012, 0, min(hem, 0.09)), tails, 1.1 - 0.4 * min(hem, 0)
    )
    if outfit.bottom == "skirt":
        skirt = (seat_depth, hip_width, 0.03)
        yield Solid("pelvis", Material.BOTTOM, (-0.015, 0, 0.01), (0.02, 0, -0.35), skirt, 1.15 + 8 * outfit.cut.cuffs)
    if outfit.top == "hoodie":
        yield _ellipsoid("chest", top, (-0.085, 0, 0.245 * tall), (0.07, 0.105, 0.07))
    elif outfit.top in ("jacket", "coat"):
        yield _tube("neck", Material.TRIM, 0.02, -0.015, 0.08 * girth**0.5, 0.068 * girth**0.5)


def _backpack(body: Body, outfit: Outfit) -> Iterator[Solid]:
    if size := outfit.backpack:
        x = -0.1 * body.chest * body.girth - _ease(outfit) - 0.055 * size
        radii = (0.075 * size, 0.13 * size, 0.07)
        yield Solid("chest", Material.BAG, (x + 0.01, 0, 0.16), (x - 0.015, 0, 0.16 - 0.28 * size), radii, 1.2)
        for sign in SIDES.values():
            strap = (-x + 0.005 - 0.055 * size, 0.022, 0.15)
            yield _ellipsoid("chest", Material.BAG, (0, sign * 0.09, 0.14 * body.trunk), strap)


def _arm(body: Body, outfit: Outfit, side: str) -> Iterator[Solid]:
    arm, forearm, upper, lower = f"{side} arm", f"{side} forearm", body.arm_length, body.forearm_length
    k, ease = body.arm_girth * body.girth * (1 - 0.12 * body.female), 0.55 * _ease(outfit)
    if outfit.top == "t-shirt":
        yield _tube(arm, Material.TOP, 0.025, 0.45 * upper, 0.047 * k + ease, 0.046 * k + ease)
        yield _tube(arm, Material.SKIN, 0.4 * upper, upper, 0.044 * k, 0.036 * k)
        yield _tube(forearm, Material.SKIN, 0.03, lower, 0.04 * k, 0.025 * k)
    else:
        yield _tube(arm, Material.TOP, 0.025, upper, 0.048 * k + ease, 0.04 * k + ease)
        yield _tube(forearm, Material.TOP, 0, lower - 0.025, 0.04 * k + ease, 0.028 * k + ease)
    yield Solid(forearm, Material.SKIN, (0, 0, -lower - 0.04), (0.01, 0, -lower - 0.115), (0.039, 0.024, 0.045), 0.7)


def _leg(body: Body, outfit: Outfit, side: str) -> Iterator[Solid]:
    thigh, shank, upper, lower = f"{side} thigh", f"{side} shank", body.thigh_length, body.shank_length
    k, cut = body.leg_girth * body.girth**0.85, outfit.cut
    groin, knee = (0.081 + 0.004 * body.female) * k, 0.052 * k
    if outfit.bottom == "trousers":
        knee += (cut.thighs + cut.cuffs) / 2
        yield _tube(thigh, Material.BOTTOM, 0.03, upper, groin + cut.thighs, knee)
        yield _tube(shank, Material.BOTTOM, 0, lower - 0.02, knee, 0.036 * k + cut.cuffs)
    else:
        yield _tube(thigh, Material.BOTTOM, 0.03, 0.68 * upper, groin + cut.thighs, 0.066 * k + cut.cuffs)
        yield _tube(thigh, Material.SKIN, 0.5 * upper, upper, 0.069 * k, knee)
        yield _tube(shank, Material.SKIN, 0, lower, 0.95 * knee, 0.031 * k)
    calf = Material.BOTTOM if outfit.bottom == "trousers" else Material.SKIN
    yield _ellipsoid(shank, calf, (-0.012, 0, -0.32 * lower), (0.056 * k, 0.053 * k, 0.135))
    if outfit.top == "coat":
        yield _tube(thigh, Material.TOP, 0.02, 0.2 + cut.hem, groin + 0.025, groin + 0.02)
    radius = 0.042 + cut.shoes
    heel, toe = (0.6 * HEEL * body.feet, 0, radius - ANKLE_HEIGHT), (TOE * body.feet, 0, 0.62 * radius - ANKLE_HEIGHT)
    yield Solid(f"{side} foot", Material.SHOES, heel, toe, (radius, 1.15 * radius, radius), 0.62)
