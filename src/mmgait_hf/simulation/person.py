"""What makes one simulated person differ from the next: body, gait and clothes."""

import colorsys
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from mmgait_hf.simulation.chance import Traits, generator, trait

STANDARD_HEIGHT = 1.7
"""Lengths on the body are given for a person of this height in metres, and scaled."""


@dataclass(frozen=True)
class Body(Traits):
    """Proportions. Traits around 1 multiply a standard length; those around 0 are standard scores."""

    height: float = trait(STANDARD_HEIGHT, 0.07)
    femininity: float = trait(0, 1)
    weight: float = trait(0, 1)
    legs: float = trait(1, 0.04)
    thigh_share: float = trait(0.5, 0.012)
    arms: float = trait(1, 0.04)
    neck: float = trait(1, 0.2)
    head: float = trait(1, 0.05)
    feet: float = trait(1, 0.06)
    shoulders: float = trait(1, 0.055)
    shoulder_slope: float = trait(1, 0.22)
    chest: float = trait(1, 0.07)
    belly: float = trait(1, 0.07)
    hips: float = trait(1, 0.05)
    seat: float = trait(1, 0.08)
    arm_girth: float = trait(1, 0.07)
    leg_girth: float = trait(1, 0.06)
    hair_volume: float = trait(1, 0.4, 0.05)

    @property
    def female(self) -> float:
        """From 0 for a typically male build to 1 for a typically female one; most people are near one end."""
        return float(0.5 + 0.5 * np.tanh(3 * self.femininity))

    @property
    def scale(self) -> float:
        return (self.height + 0.11 * (0.5 - self.female)) / STANDARD_HEIGHT

    @property
    def girth(self) -> float:
        return 1 + 0.1 * self.weight + 0.015 * self.weight**2

    @property
    def thigh_length(self) -> float:
        return 0.82 * self.legs * self.thigh_share

    @property
    def shank_length(self) -> float:
        return 0.82 * self.legs - self.thigh_length

    @property
    def arm_length(self) -> float:
        return 0.29 * self.arms

    @property
    def forearm_length(self) -> float:
        return 0.245 * self.arms

    @property
    def trunk(self) -> float:
        """Long legs come with a short trunk."""
        return 1 - 1.4 * (self.legs - 1)

    @property
    def shoulder_offset(self) -> float:
        return (0.177 - 0.02 * self.female) * self.shoulders * self.girth**0.5

    @property
    def shoulder_height(self) -> float:
        return 0.265 * self.trunk - 0.068 * self.shoulder_slope

    @property
    def hip_offset(self) -> float:
        return (0.082 + 0.008 * self.female) * self.hips * self.girth**0.5


@dataclass(frozen=True)
class Gait(Traits):
    """A way of walking. Angles are in degrees; traits around 1 multiply a measured curve."""

    strides_per_second: float = trait(0.92, 0.06, 0.02)
    pace: float = trait(-0.1, 0.45, 0.13)
    """-1, 0 and 1 are the slow, free and fast joint curves."""
    hip_range: float = trait(0.98, 0.07, 0.015)
    hip_bias: float = trait(-1, 1.8, 0.3)
    knee_range: float = trait(1, 0.08, 0.015)
    knee_bias: float = trait(-1, 2.5, 0.4)
    knee_lag: float = trait(0, 0.008, 0.002)
    ankle_range: float = trait(1, 0.16, 0.03)
    limp: float = trait(0, 0.025, 0.005)
    pelvis_turn: float = trait(1, 0.35, 0.06)
    pelvis_drop: float = trait(0.9, 0.3, 0.05)
    stance: float = trait(-0.8, 1.2, 0.2)
    bow_legs: float = trait(0, 1.5)
    toe_out: float = trait(8, 5.5, 0.8)
    sway: float = trait(1.4, 0.5, 0.1)
    lean: float = trait(2, 2.6, 0.6)
    stoop: float = trait(2, 4, 0.6)
    neck_forward: float = trait(15, 7, 1.5)
    head_down: float = trait(2, 5, 2.5)
    head_tilt: float = trait(0, 2, 1)
    shoulder_tilt: float = trait(0, 1.4, 0.3)
    trunk_turn: float = trait(4, 1.7, 0.4)
    trunk_rock: float = trait(1, 0.8, 0.15)
    arm_swing: float = trait(15, 5.5, 1.4)
    arm_asymmetry: float = trait(0, 0.2, 0.04)
    arm_bias: float = trait(-4, 3.5, 0.7)
    arm_spread: float = trait(7, 2.2, 0.4)
    elbow_bend: float = trait(22, 7, 1.5)
    elbow_swing: float = trait(0.7, 0.25, 0.05)
    forearm_inward: float = trait(12, 9, 2)


@dataclass(frozen=True)
class Cut(Traits):
    """How far clothes stand off the body, in metres."""

    top: float = trait(0.014, 0.006, 0.0008)
    hem: float = trait(0.04, 0.045, 0.005)
    """How far the top hangs below the waist of the trousers."""
    thighs: float = trait(0.01, 0.0045)
    cuffs: float = trait(0.02, 0.009)
    shoes: float = trait(0.004, 0.003)


class Material(IntEnum):
    """What a surface is made of. Each is a row of an outfit's colours."""

    NOTHING = 0
    SKIN = 1
    HAIR = 2
    TOP = 3
    TRIM = 4
    BOTTOM = 5
    SHOES = 6
    BAG = 7


@dataclass(frozen=True)
class Outfit:
    """What someone wears, and how each material looks to the cameras."""

    top: str
    bottom: str
    hair: str
    cut: Cut
    stripes_per_metre: float
    backpack: float
    """Its size relative to a usual one; 0 for none."""
    colours: np.ndarray
    """RGB reflectance of each material."""
    infrared: np.ndarray


@dataclass(frozen=True)
class Person:
    """One person on one walk."""

    body: Body
    gait: Gait
    outfit: Outfit


def draw_person(seed: int, subject: str, condition: str, walk_rng: np.random.Generator) -> Person:
    """The subject as dressed for ``condition``: BG adds a backpack, and each CL is another set of clothes."""
    rng = generator(seed, subject, "person")
    body, gait = Body.draw(rng), Gait.draw(rng)
    long_hair = rng.random() < 0.04 + 0.8 * body.female
    hair = rng.choice(["bob", "long", "ponytail", "bun"]) if long_hair else "short"
    skin = np.array([0.93, 0.74, 0.62]) * rng.uniform(0.4, 1) ** np.array([1, 1.2, 1.35])
    hair_colour = np.array([0.6, 0.45, 0.28]) * (0.1 + 0.9 * rng.random() ** 3)

    tops = {"t-shirt": 0.3, "shirt": 0.3, "jacket": 0.22, "hoodie": 0.12, "coat": 0.06}
    top = _choose(rng, tops)
    changed = condition.startswith("CL")
    wardrobe = generator(seed, subject, "clothes", condition if changed else "usual")
    if changed:
        top = _choose(wardrobe, {name: 1.0 for name in tops if name != top})
    bottom = _choose(wardrobe, {"trousers": 0.85, "shorts": 0.1, "skirt": 0.25 * body.female})
    dyes = [_dye(wardrobe, brightest) for brightest in (0.95, 0.95, 0.6, 0.9, 0.7)]
    colours = np.array([np.zeros(3), skin, hair_colour, *dyes])
    # Most dyes are pale in the near infrared, whatever their colour.
    infrared = np.array([0, 0.55 + 0.2 * skin[0], 0.2 + 0.4 * hair_colour[0], *wardrobe.uniform(0.35, 0.95, len(dyes))])
    stripes = wardrobe.uniform(8, 18) * (wardrobe.random() < 0.25)
    backpack = wardrobe.uniform(0.8, 1.2) * condition.startswith("BG")
    outfit = Outfit(top, bottom, str(hair), Cut.draw(wardrobe).vary(walk_rng), stripes, backpack, colours, infrared)
    return Person(body.vary(walk_rng), gait.vary(walk_rng), outfit)


def _choose(rng: np.random.Generator, odds: dict[str, float]) -> str:
    return str(rng.choice(list(odds), p=np.array(list(odds.values())) / sum(odds.values())))


def _dye(rng: np.random.Generator, brightest: float) -> tuple[float, float, float]:
    return colorsys.hsv_to_rgb(rng.random(), 0.85 * rng.random() ** 1.3, rng.uniform(0.12, brightest))
