"""Simulated walks in the conventions of 0.2.0."""

import cv2
import numpy as np

from mmgait_hf.sensors.skeletons import convert_joints


def as_in_version_1(streams):
    """Events red and blue on black, depth in JET around the torso, and 3D joints in COCO's order."""
    old = dict(streams)
    if "event" in old:
        steps = streams["event"][:, 0].astype(int) - 127
        old["event"] = np.stack([steps.clip(0), 0 * steps, (-steps).clip(0)], 1).astype(np.uint8)
    if "depth" in old:
        grey = streams["depth"][:, 0].astype(int)
        levels = 128 + 8 * (np.median(grey[:, 14:30, 30:34], (1, 2), keepdims=True) - grey)
        colours = np.array([cv2.applyColorMap(frame, cv2.COLORMAP_JET) for frame in levels.clip(0, 255).astype("u1")])
        old["depth"] = (colours[..., ::-1] * (abs(levels - 128) < 127)[..., None]).transpose(0, 3, 1, 2)
    if "pose3d" in old:
        old["pose3d"] = convert_joints(streams["pose3d"], "h36m17", "coco17")
    return old
