"""How body sizes and joint angles vary among adults. dataset_scripts/fit_simulator.py fits population.json.

Sizes come from ANSUR II, the US Army's public survey. Angles come from the motion capture of Schreiber and Moissenet,
Scientific Data 6, 111 (2019), CC BY 4.0.
"""

import json
from pathlib import Path

import numpy as np

from mmgait_hf.simulation.chance import deviations

_FIT = json.loads(Path(__file__).with_name("population.json").read_text(encoding="utf-8"))
# Soldiers, and a few volunteers in a gait laboratory, are more alike than people in the street.
_SIZE_SPREAD, _GAIT_SPREAD = 1.2, 1.1
# The fit compares a comfortable walk with a fast one, which differ more than two comfortable walks.
_WALK_SPREAD, _STRIDE_SPREAD = 0.45, 0.35
_MOST_CADENCE_CHANGE = 0.13


class _Factors:
    """A normal distribution around zero: a few correlated modes, and an independent residual."""

    def __init__(self, fit: dict[str, list], spread: float) -> None:
        self.modes, self.residual = spread * np.array(fit["modes"]), spread * np.array(fit["residual"])

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return deviations(rng, len(self.modes)) @ self.modes + deviations(rng, len(self.residual)) * self.residual


_BODIES = {sex: (np.array(_FIT[sex]["mean"]), _Factors(_FIT[sex], _SIZE_SPREAD)) for sex in ("male", "female")}
_MEAN_STRIDE, _FASTER = np.array(_FIT["gait"]["mean"]), np.array(_FIT["gait"]["faster"])
_PEOPLE, _SIDES, _WALKS = (
    _Factors(_FIT["gait"][name], spread)
    for name, spread in (("people", _GAIT_SPREAD), ("sides", 1), ("walks", _WALK_SPREAD))
)
# After the cadence, a stride lists each angle's mean, then the cosine and sine of each harmonic.
_TERMS = [2 * harmonics + 1 for harmonics in _FIT["harmonics"].values()]
_IN_USE = np.arange(max(_TERMS)) < np.array(_TERMS)[:, None]
_SWING = dict(zip(_FIT["harmonics"], np.cumsum([2, *_TERMS[:-1]]), strict=True))
"""Where each angle's first cosine is; its sine follows."""


def draw_sizes(rng: np.random.Generator, *, female: bool) -> dict[str, float]:
    """Stature, and the other sizes of that person scaled to the standard height, in metres."""
    mean, factors = _BODIES["female" if female else "male"]
    return dict(zip(_FIT["sizes"], np.exp(mean + factors.draw(rng)).tolist(), strict=True))


def draw_stride(rng: np.random.Generator) -> np.ndarray:
    """One person's coefficients, for the left side and for the mirrored right side."""
    style = _PEOPLE.draw(rng)
    # Quick steps come with long ones, so the tails would shuffle or nearly run. Their pace is drawn back in.
    excess = style[0] - _MOST_CADENCE_CHANGE * np.tanh(style[0] / _MOST_CADENCE_CHANGE)
    return _MEAN_STRIDE + style - excess / _FASTER[0] * _FASTER + np.outer([1, -1], _SIDES.draw(rng))


def vary_stride(stride: np.ndarray, pace: float, rng: np.random.Generator) -> np.ndarray:
    """The same person on one walk. ``pace`` 0 is comfortable and 1 is fast."""
    stride = stride + pace * _FASTER + _WALKS.draw(rng)
    # The normal distribution's tail would swing an arm with the leg on its own side, which people do not do.
    arm, elbow = _SWING["arm_pitch"], _SWING["elbow"]
    stride[:, arm], stride[:, elbow] = np.maximum(stride[:, arm], 4), np.minimum(stride[:, elbow], -1)
    stride[:, arm + 1] = stride[:, arm + 1].clip(-0.3 * stride[:, arm], 0.3 * stride[:, arm])
    return stride


def cadence(stride: np.ndarray) -> float:
    """Strides a second, for a person of the standard height."""
    return float(np.exp(stride[:, 0].mean()))


def joint_angles(stride: np.ndarray, phase: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each angle's (side, phase) degrees, ``phase`` strides after the left heel strikes. No two strides are alike."""
    turns = 2 * np.pi * (phase + np.array([[0], [0.5]]))[..., None] * np.arange(1, max(_TERMS) // 2 + 1)
    waves = np.ones((2, len(phase), max(_TERMS)))
    waves[..., 1::2], waves[..., 2::2] = np.cos(turns), np.sin(turns)
    rates, starts = rng.uniform(0.1, 0.35, len(_WALKS.modes)), rng.random(len(_WALKS.modes))
    drift = np.sqrt(2) * _STRIDE_SPREAD / _WALK_SPREAD * np.sin(2 * np.pi * (phase[:, None] * rates + starts))
    series = np.zeros((2, len(phase), *_IN_USE.shape))
    series[..., _IN_USE] = (stride[:, None] + drift @ _WALKS.modes)[..., 1:]
    return dict(zip(_FIT["harmonics"], np.einsum("spat,spt->asp", series, waves), strict=True))
