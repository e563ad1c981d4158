"""Skeletons as lists of joint names, and the conversion between any two. The data is in skeletons.yaml."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import yaml

from mmgait_hf.errors import MMGaitError, unknown_name

JointOrder = Literal["coco17", "h36m17"]
"""The skeletons that a stream can have."""

MAX_SKELETON_BYTES = 1 << 16


class Skeleton(NamedTuple):
    name: str
    joints: tuple[str, ...]
    """In the order of the arrays. A point that no stream uses may have the name ``""``."""


_DATA = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
SKELETONS = {
    name: Skeleton(name, (*entry["joints"], *[""] * (entry.get("count", 0) - len(entry["joints"]))))
    for name, entry in _DATA["skeletons"].items()
}
_RULES = [next(iter(rule.items())) for rule in _DATA["rules"]]


def convert_joints(
    poses: np.ndarray, source: Skeleton | str, target: Skeleton | str, dimensions: int | None = None
) -> np.ndarray:
    """Turn (..., joints, values) of one skeleton into another. A joint is NaN if one that it derives from is.

    Values past ``dimensions`` are confidences, of which a derived joint gets the lowest. With ``dimensions=2``, a
    joint at (0, 0) is missing too, and so are the joints that derive from it.
    """
    source, target = get_skeleton(source), get_skeleton(target)
    if poses.shape[-2:-1] != (len(source.joints),):
        raise MMGaitError(f"Poses of shape {poses.shape} do not have the {len(source.joints)} joints of {source.name}.")
    if source == target:
        return poses
    places, weights = _terms(source, target)
    terms = poses[..., places, :]
    converted = (terms * weights[..., None]).sum(-2)
    if dimensions:
        converted[..., dimensions:] = terms[..., dimensions:].min(-2)
    if dimensions == 2:
        converted[~terms[..., :2].any(-1).all(-1)] = 0
    return converted


@cache
def joint_matrix(source: Skeleton | str, target: Skeleton | str) -> np.ndarray:
    """The (target joints, source joints) weights, so that ``joint_matrix(source, target) @ poses`` converts."""
    source, target = get_skeleton(source), get_skeleton(target)
    known = {joint: row for joint, row in zip(source.joints, np.eye(len(source.joints)), strict=True) if joint}
    while rule := next((rule for rule in _RULES if rule[0] not in known and rule[1].keys() <= known.keys()), None):
        known[rule[0]] = np.sum([weight * known[joint] for joint, weight in rule[1].items()], axis=0)
    if lacking := [joint or "unnamed points" for joint in target.joints if joint not in known]:
        raise MMGaitError(f"The skeleton {source.name} lacks {', '.join(lacking[:13])}, which {target.name} needs.")
    matrix = np.array([known[joint] for joint in target.joints], np.float32)
    matrix.flags.writeable = False
    return matrix


@cache
def _terms(source: Skeleton, target: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """The matrix without its zeros, through which one NaN would spread to every joint."""
    matrix = joint_matrix(source, target)
    places = np.argsort(matrix == 0, axis=1, kind="stable")[:, : np.count_nonzero(matrix, axis=1).max()]
    weights = np.take_along_axis(matrix, places, axis=1)
    return np.where(weights != 0, places, places[:, :1]), weights


def get_skeleton(skeleton: Skeleton | str) -> Skeleton:
    if isinstance(skeleton, Skeleton):
        return skeleton
    if skeleton not in SKELETONS:
        raise unknown_name("skeleton", skeleton, SKELETONS)
    return SKELETONS[skeleton]


def load_skeleton(name_or_file: str | Path) -> Skeleton:
    """A skeleton by its name, or from a file that names the joints: a YAML or JSON list, or plain text."""
    if name_or_file in SKELETONS:
        return SKELETONS[str(name_or_file)]
    path = Path(name_or_file).expanduser()
    if not path.is_file():
        raise unknown_name("--skeleton", str(name_or_file), [*SKELETONS, "or a file that names the joints"])
    try:
        if path.stat().st_size > MAX_SKELETON_BYTES:
            raise ValueError(f"it is over the limit of {MAX_SKELETON_BYTES >> 10} KiB")
        names = _listed_names(path)
    except (OSError, ValueError, LookupError, TypeError, RecursionError, yaml.YAMLError) as error:
        raise MMGaitError(
            f"The skeleton {path} is not a list of joint names ({str(error)[:100]}). "
            "Write one name a line as UTF-8 text, or a YAML or JSON list."
        ) from error
    return skeleton_of(names, path.name)


def _listed_names(path: Path) -> Sequence[str]:
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() not in (".json", ".yaml", ".yml"):
        return [name for name in re.split(r"[\n,;\t]", re.sub(r"#.*", "", text)) if name.strip()]
    names = yaml.safe_load(text.expandtabs())
    if isinstance(names, dict):
        names = names.get("joints") or names["keypoints"]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise TypeError("it holds something else")
    return names


def skeleton_of(names: Iterable[str], title: str) -> Skeleton:
    """The skeleton with these joints, however their names are spelt. It must have whole arms and legs."""
    joints = [joint_name(name) for name in names]
    if "thorax" in joints:  # a neck above a thorax, as in Kinect v2 and Human3.6M
        joints = [{"thorax": "neck", "neck": "head_base"}.get(joint, joint) for joint in joints]
    if twice := [joint for joint in dict.fromkeys(joints) if joint and joints.count(joint) > 1]:
        raise MMGaitError(f"The skeleton {title} names the joint {twice[0]} twice. Give each joint one name.")
    skeleton = Skeleton(title, tuple(joints))
    joint_matrix(skeleton, "coco17")
    return skeleton


def joint_name(text: str) -> str:
    """Our name for a joint: ``ShoulderLeft`` and ``l_shoulder`` are ``left_shoulder``. Unknown ones give ``""``."""
    return _spellings().get(re.sub(r"[\W_]", "", text.casefold()), "")


@cache
def _spellings() -> dict[str, str]:
    joints = {joint for skeleton in SKELETONS.values() for joint in skeleton.joints} | _DATA["synonyms"].keys()
    spellings: dict[str, str] = {}
    for joint in joints:
        names = [joint, *_DATA["synonyms"].get(joint, ())]
        side, _, part = joint.partition("_")
        if side in ("left", "right"):
            names += [part + side, side[0] + part, part + side[0]]
        spellings |= {name.replace("_", ""): joint for name in names}
    return spellings
