"""Fit the simulator's body sizes and walking motion, and write them as JSON.

pip install ezc3d
python dataset_scripts/fit_simulator.py ansur2 mocap src/mmgait_hf/simulation/population.json

The first folder holds the two public CSV files of ANSUR II. The second holds C3D files of Schreiber and Moissenet
(2019): for each subject a static trial (*_ST), one comfortable walk (*_C4_*) and one fast walk (*_C5_*).
"""

import argparse
import json
import re
from pathlib import Path

import ezc3d
import numpy as np
import pandas as pd

STANDARD_HEIGHT = 1.7
BODY_MODES, GAIT_MODES, MINOR_MODES = 6, 8, 3
SIZES = {
    "thigh": "trochanterionheight - lateralfemoralepicondyleheight",
    "shank": "lateralfemoralepicondyleheight - lateralmalleolusheight",
    "back": "cervicaleheight - trochanterionheight",
    "head_and_neck": "stature - cervicaleheight",
    "shoulder_drop": "cervicaleheight - acromialheight",
    "upper_arm": "acromionradialelength",
    "forearm_length": "radialestylionlength",
    "foot_length": "footlength",
    "head_height": "tragiontopofhead + 0.8 * mentonsellionlength",
    "head_length": "headlength",
    "head_breadth": "headbreadth",
    "shoulder_breadth": "biacromialbreadth",
    "deltoid_breadth": "bideltoidbreadth",
    "chest_breadth": "chestbreadth",
    "chest_depth": "chestdepth",
    "waist_breadth": "waistbreadth",
    "waist_depth": "waistdepth",
    "hip_breadth": "hipbreadth",
    "seat_depth": "buttockdepth",
    "neck_girth": "neckcircumference",
    "arm_girth": "bicepscircumferenceflexed",
    "forearm_girth": "forearmcircumferenceflexed",
    "thigh_girth": "thighcircumference",
    "knee_girth": "lowerthighcircumference",
    "calf_girth": "calfcircumference",
}
HARMONICS = {
    "pelvis_yaw": 3, "pelvis_pitch": 2, "pelvis_roll": 3, "trunk_pitch": 2, "trunk_roll": 1,
    "chest_yaw": 1, "chest_pitch": 2, "chest_roll": 1,
    "thigh_pitch": 3, "thigh_roll": 2, "knee": 4, "shank_roll": 2, "foot_yaw": 2, "foot_pitch": 5,
    "arm_pitch": 2, "arm_roll": 2, "elbow": 2, "forearm_roll": 2,
}  # fmt: skip
# These depend on where the markers were stuck, so they are measured from the standing pose.
FROM_STANDING = ("pelvis_pitch", "pelvis_roll", "trunk_pitch", "trunk_roll", "chest_pitch", "chest_roll", "foot_pitch")

Markers = dict[str, np.ndarray]


def factors(deviations: np.ndarray, count: int, units: np.ndarray) -> dict[str, np.ndarray]:
    """The main modes of zero-mean rows, measured in ``units``, and the standard deviation that they leave."""
    _, strengths, directions = np.linalg.svd(deviations / units / np.sqrt(len(deviations)), full_matrices=False)
    modes = strengths[:count, None] * directions[:count] * units
    modes *= np.sign(modes.sum(1, keepdims=True))
    return {"modes": modes, "residual": np.sqrt(((deviations**2).mean(0) - (modes**2).sum(0)).clip(0))}


def fit_bodies(table: Path) -> dict[str, np.ndarray]:
    """The logarithms of stature, and of each size on a person scaled to the standard height."""
    people = pd.read_csv(table, encoding="latin-1")
    sizes = [people.eval(formula) / people.stature * STANDARD_HEIGHT for formula in SIZES.values()]
    logs = np.log(np.column_stack([people.stature / 1000, *sizes]))
    return {"mean": logs.mean(0), **factors(logs - logs.mean(0), BODY_MODES, logs.std(0))}


def read_markers(trial: ezc3d.c3d, side: str) -> Markers:
    """Each marker's path in metres, with x forward. The right side is mirrored to look like the left."""
    labels, paths = trial["parameters"]["POINT"]["LABELS"]["value"], trial["data"]["points"][:3].transpose(1, 2, 0)
    points = dict(zip(labels, paths, strict=True))
    # People walk and stand along one of the room's axes.
    across = (points["L_IAS"] - points["R_IAS"]).mean(0)
    x, y, _ = np.rint(across / np.linalg.norm(across))
    markers = {name: point @ [[y, x, 0], [-x, y, 0], [0, 0, 1]] / 1000 for name, point in points.items()}
    if side == "Left":
        return markers
    other = {"L_": "R_", "R_": "L_"}
    return {other.get(name[:2], name[:2]) + name[2:]: point * (1, -1, 1) for name, point in markers.items()}


def angles(markers: Markers) -> dict[str, np.ndarray]:
    """Degrees of the trunk and the left limbs in the walker's frame, by the convention of `motion.rotation`."""

    def middle(*names: str) -> np.ndarray:
        return np.mean([markers[name] for name in names], axis=0)

    def hanging(top: np.ndarray, bottom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = (bottom - top).T
        return np.arctan2(-x, -z), np.arctan2(y, np.hypot(x, z))

    def pointing(back: np.ndarray, front: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = (front - back).T
        return np.arctan2(y, x), np.arctan2(-z, x / np.cos(np.arctan(y / x)))

    def across(name: str) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = (markers[f"L_{name}"] - markers[f"R_{name}"]).T
        return np.arctan2(-x, y), np.arctan2(z, y)

    # The hip joint lies between the trochanters, a quarter of the way in.
    hip = 0.75 * markers["L_FTC"] + 0.25 * markers["R_FTC"]
    knee, ankle = middle("L_FLE", "L_FME"), middle("L_FAL", "L_TAM")
    shoulder = markers["L_SAE"] - (0, 0, 0.04)
    elbow, wrist = middle("L_HLE", "L_HME"), middle("L_RSP", "L_UHE")
    found = {}
    found["pelvis_yaw"], found["pelvis_roll"] = across("IAS")
    found["pelvis_pitch"] = pointing(middle("L_IPS", "R_IPS"), middle("L_IAS", "R_IAS"))[1]
    found["trunk_pitch"], found["trunk_roll"] = hanging(middle("CV7", "SJN"), middle("L_FTC", "R_FTC"))
    found["chest_yaw"], found["chest_roll"] = across("SAE")
    found["chest_pitch"] = hanging(markers["CV7"], markers["TV10"])[0]
    found["thigh_pitch"], found["thigh_roll"] = hanging(hip, knee)
    shank_pitch, found["shank_roll"] = hanging(knee, ankle)
    found["knee"] = shank_pitch - found["thigh_pitch"]
    x, y, z = (middle("L_FM1", "L_FM5") - markers["L_FCC"]).T
    found["foot_yaw"] = np.arctan2(y, np.hypot(x, z))
    found["foot_pitch"] = np.arctan2(-z, x)
    found["arm_pitch"], found["arm_roll"] = hanging(shoulder, elbow)
    forearm_pitch, found["forearm_roll"] = hanging(elbow, wrist)
    found["elbow"] = found["arm_pitch"] - forearm_pitch
    return {name: np.degrees(found[name]) for name in HARMONICS}


def fit_stride(trial: ezc3d.c3d, standing: ezc3d.c3d, side: str) -> np.ndarray:
    """The logarithm of strides a second at the standard height, then each angle's Fourier coefficients."""
    parameters = trial["parameters"]
    labels, sides, moments = (parameters["EVENT"][key]["value"] for key in ("LABELS", "CONTEXTS", "TIMES"))
    events = zip(labels, sides, moments[1], strict=True)
    start, end = sorted(moment for label, foot, moment in events if "Strike" in label and foot == side)
    stature = parameters["SUBJECT"]["VALUES"]["value"][parameters["SUBJECT"]["LABELS"]["value"].index("height")]
    walking, still = angles(read_markers(trial, side)), angles(read_markers(standing, side))
    times = np.arange(len(walking["knee"])) / parameters["POINT"]["RATE"]["value"][0]
    phase = (times - start) / (end - start)
    coefficients = [np.log([np.sqrt(stature / STANDARD_HEIGHT) / (end - start)])]
    for name, count in HARMONICS.items():
        turns = 2 * np.pi * phase[:, None] * np.arange(1, count + 1)
        waves = np.stack([np.cos(turns), np.sin(turns)], axis=-1).reshape(len(phase), -1)
        degrees = walking[name] - (np.nanmean(still[name]) if name in FROM_STANDING else 0)
        coefficients.append(np.linalg.lstsq(np.column_stack([np.ones_like(phase), waves]), degrees)[0])
    return np.concatenate(coefficients)


def fit_gaits(folder: Path) -> dict[str, object]:
    """The mean comfortable stride, the change to a fast one, and how people, their two sides and their walks differ."""
    subjects = []
    for path in sorted(folder.rglob("*_ST.c3d")):
        walks = sorted(folder.rglob(path.name.replace("_ST", "_C[45]_*")))
        standing, *walking = (ezc3d.c3d(str(file)) for file in (path, *walks))
        # A few subjects walked without the markers on the inside of their knees and ankles.
        if all("L_FME" in trial["parameters"]["POINT"]["LABELS"]["value"] for trial in walking):
            subjects.append([[fit_stride(trial, standing, side) for side in ("Left", "Right")] for trial in walking])
    strides = np.array(subjects)  # subject, speed, side, coefficient
    trials = strides.mean(2)
    people, faster = trials.mean(1), trials[:, 1] - trials[:, 0]
    # Each angle counts the same, however far it swings.
    groups = np.repeat(np.arange(len(HARMONICS) + 1), [1, *(2 * count + 1 for count in HARMONICS.values())])
    units = np.sqrt(np.bincount(groups, people.var(0)))[groups]
    return {
        "subjects": len(subjects),
        "mean": trials[:, 0].mean(0),
        "faster": faster.mean(0),
        "people": factors(people - people.mean(0), GAIT_MODES, units),
        "sides": factors((strides[:, :, 0] - strides[:, :, 1]).mean(1) / 2, MINOR_MODES, units),
        "walks": factors((faster - faster.mean(0)) / np.sqrt(2), MINOR_MODES, units),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("ansur", "mocap", "output"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    population = {
        "sources": [
            "Body sizes: the 2012 Anthropometric Survey of US Army Personnel (ANSUR II), public files.",
            "Motion: Schreiber and Moissenet, Scientific Data 6, 111 (2019), CC BY 4.0.",
        ],
        "sizes": ["height", *SIZES],
        **{sex: fit_bodies(arguments.ansur / f"ANSUR II {sex.upper()} Public.csv") for sex in ("male", "female")},
        "harmonics": HARMONICS,
        "gait": fit_gaits(arguments.mocap),
    }
    text = json.dumps(population, indent=1, default=lambda array: (array.round(3) + 0.0).tolist())
    arguments.output.write_text(re.sub(r"\n +(?=-?\d)|(?<=\d)\n +(?=\])", "", text) + "\n")


if __name__ == "__main__":
    main()
