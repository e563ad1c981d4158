"""What makes one simulated person differ from the next: body, gait and clothes."""

import colorsys
from bisect import bisect
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate

import numpy as np

from mmgait_hf.simulation import population
from mmgait_hf.simulation.chance import Traits, generator, trait

STANDARD_HEIGHT = 1.7
"""Lengths on the body are given for a person of this height in metres, and scaled."""


@dataclass(frozen=True)
class Body:
    """Sizes in metres, as an anthropometric survey takes them. All but ``height`` are at the standard height."""

    female: bool
    height: float
    thigh: float
    shank: float
    back: float
    head_and_neck: float
    shoulder_drop: float
    upper_arm: float
    forearm_length: float
    foot_length: float
    head_height: float
    head_length: float
    head_breadth: float
    shoulder_breadth: float
    deltoid_breadth: float
    chest_breadth: float
    chest_depth: float
    waist_breadth: float
    waist_depth: float
    hip_breadth: float
    seat_depth: float
    neck_girth: float
    arm_girth: float
    forearm_girth: float
    thigh_girth: float
    knee_girth: float
    calf_girth: float

    @property
    def scale(self) -> float:
        return self.height / STANDARD_HEIGHT

    @property
    def head(self) -> float:
        """The head's size, relative to a usual one."""
        return self.head_height / 0.218

    @property
    def feet(self) -> float:
        return self.foot_length / 0.26

    @property
    def trunk(self) -> float:
        return self.back / 0.585

    @property
    def thigh_length(self) -> float:
        """From joint to joint: the hip lies a little above the trochanter."""
        return self.thigh + 0.01

    @property
    def arm_length(self) -> float:
        """From joint to joint: the shoulder lies below the acromion."""
        return self.upper_arm - 0.04

    @property
    def neck_length(self) -> float:
        return self.head_and_neck + 0.03 - 0.175 * self.head

    @property
    def shoulder_offset(self) -> float:
        return (self.shoulder_breadth + self.deltoid_breadth) / 4 - 0.042

    @property
    def shoulder_height(self) -> float:
        """Above the middle of the back."""
        return 0.265 * self.trunk - 0.6 * self.shoulder_drop - 0.028

    @property
    def hip_offset(self) -> float:
        return 0.2 * self.hip_breadth + 0.024


@dataclass(frozen=True)
class Posture(Traits):
    """What the motion capture does not show: how people hold themselves outside a laboratory. Angles are in degrees."""

    pace: float = trait(0.15, 0.08, 0.1)
    """0 is a comfortable walk and 1 a fast one."""
    lean: float = trait(0, 1.2, 0.4)
    stoop: float = trait(3, 4, 0.7)
    neck_forward: float = trait(17, 7, 1.5)
    head_down: float = trait(5, 7, 3.5)
    head_tilt: float = trait(0, 2, 1)
    arm_swing: float = trait(1, 0.2, 0.06)
    """A factor on the measured swing."""
    elbow_bend: float = trait(-5, 4, 1)
    forearm_inward: float = trait(8, 8, 2)
    pockets: float = trait(0, 1, 0.15)
    """A standard score. The highest keep their hands in their pockets, and the lowest look at a phone."""


@dataclass(frozen=True, eq=False)
class Gait:
    """A way of walking."""

    stride: np.ndarray
    """Cadence and the joint angles' Fourier coefficients: see `population.joint_angles`."""
    posture: Posture


@dataclass(frozen=True)
class Cut(Traits):
    """How clothes fit. Lengths are in metres."""

    top: float = trait(0.019, 0.0075, 0.001)
    """How far the top stands off the body."""
    drape: float = trait(0.7, 0.2, 0.03)
    """0 follows the waist, and 1 hangs straight from the chest."""
    hem: float = trait(0.07, 0.05, 0.006)
    """How far the top hangs below the waist of the trousers."""
    flare: float = trait(0, 1, 0.15)
    """A standard score. Above 0, a jacket or coat hangs open and widens towards its hem."""
    collar: float = trait(1, 0.4, 0.05)
    sleeves: float = trait(1, 0.25, 0.03)
    thighs: float = trait(0.012, 0.005, 0.0005)
    cuffs: float = trait(0.031, 0.013, 0.001)
    shoes: float = trait(0.005, 0.003)
    hair: float = trait(0.014, 0.005, 0.0007)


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
    bag: str | None
    bag_size: float
    """Relative to a usual bag of its kind."""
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
    """The subject as dressed for ``condition``: each BG adds a bag, and each CL is another set of clothes."""
    rng = generator(seed, subject, "person")
    female = rng.random() < 0.5
    body = Body(female, **population.draw_sizes(rng, female=female))
    posture = Posture.draw(rng).vary(walk_rng)
    gait = Gait(population.vary_stride(population.draw_stride(rng), posture.pace, walk_rng), posture)
    long_hair = rng.random() < 0.04 + 0.8 * body.female
    hair = _choose(rng, dict.fromkeys(["bob", "long", "ponytail", "bun"], 1.0)) if long_hair else "short"
    skin = np.array([0.93, 0.74, 0.62]) * rng.uniform(0.4, 1) ** np.array([1, 1.2, 1.35])
    hair_colour = np.array([0.6, 0.45, 0.28]) * (0.1 + 0.9 * rng.random() ** 3)

    tops = {"t-shirt": 0.18, "shirt": 0.22, "jacket": 0.27, "hoodie": 0.1, "parka": 0.14, "coat": 0.09}
    top = _choose(rng, tops)
    changed = condition.startswith("CL")
    wardrobe = generator(seed, subject, "clothes", condition if changed else "usual")
    if changed:
        top = _choose(wardrobe, {name: 1.0 for name in tops if name != top})
    bottom = _choose(wardrobe, {"trousers": 0.85, "shorts": 0.07, "skirt": 0.18 * body.female})
    dyes = [_dye(wardrobe, brightest) for brightest in (0.95, 0.95, 0.6, 0.9, 0.7)]
    colours = np.array([np.zeros(3), skin, hair_colour, *dyes])
    # Most dyes are pale in the near infrared, whatever their colour.
    infrared = np.array([0, 0.55 + 0.2 * skin[0], 0.2 + 0.4 * hair_colour[0], *wardrobe.uniform(0.35, 0.95, len(dyes))])
    stripes = wardrobe.uniform(8, 18) * (wardrobe.random() < 0.25)
    cut = Cut.draw(wardrobe).vary(walk_rng)
    return Person(
        body, gait, Outfit(top, bottom, hair, cut, stripes, *_bag(seed, subject, condition), colours, infrared)
    )


def _bag(seed: int, subject: str, condition: str) -> tuple[str | None, float]:
    if not condition.startswith("BG"):
        return None, 0
    rng = generator(seed, subject, "bag", condition)
    # MMGait's one bag condition is a backpack.
    kinds = {"backpack": 1.0} if condition == "BG-01" else {"backpack": 0.5, "shoulder bag": 0.3, "handbag": 0.2}
    return _choose(rng, kinds), rng.uniform(0.8, 1.2)


def _choose(rng: np.random.Generator, odds: dict[str, float]) -> str:
    limits = list(accumulate(odds.values()))
    return list(odds)[bisect(limits, rng.random() * limits[-1])]


def _dye(rng: np.random.Generator, brightest: float) -> tuple[float, float, float]:
    return colorsys.hsv_to_rgb(rng.random(), 0.85 * rng.random() ** 1.3, rng.uniform(0.12, brightest))
