"""Detecting, segmenting and posing people with any suitable transformers model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from mmgait_hf.modalities import NUM_JOINTS
from mmgait_hf.sensors.align import Box
from mmgait_hf.sensors.extras import SetupError, missing_extra

_PERSON_LABELS = {"person", "pedestrian", "human"}
_FAINTEST_DETECTION = 0.2


class Detector:
    """An object detector that knows people."""

    def __init__(self, name: str) -> None:
        self._pipeline = _person_pipeline("object-detection", name, "--detector")

    def __call__(self, frame: np.ndarray) -> list[tuple[Box, float]]:
        """Each person's box, cut to the frame, and score. Faint ones are kept for the tracker to judge."""
        people = []
        for found in self._pipeline(Image.fromarray(frame), threshold=_FAINTEST_DETECTION):
            corners = [[found["box"][axis + end] for axis in "xy"] for end in ("min", "max")]
            (left, top), (right, bottom) = np.clip(corners, 0, frame.shape[1::-1]).tolist()
            if _is_person(found["label"]) and right > left and bottom > top:
                people.append((Box(left, top, right - left, bottom - top), found["score"]))
        return people


class Segmenter:
    """A semantic, instance or panoptic segmenter that knows people."""

    def __init__(self, name: str) -> None:
        self._pipeline = _person_pipeline("image-segmentation", name, "--segmenter")

    def __call__(self, frame: np.ndarray, box: Box) -> np.ndarray:
        """The mask of the person who fills most of ``box``, over the box and a margin."""
        margin = box.height // 10
        left, top = max(box.left - margin, 0), max(box.top - margin, 0)
        crop = frame[top : box.top + box.height + margin, left : box.left + box.width + margin]
        segments = self._pipeline(Image.fromarray(crop), threshold=0.5)
        masks = [np.asarray(segment["mask"]) for segment in segments if _is_person(segment["label"])]
        inside = box._replace(left=box.left - left, top=box.top - top)
        return max(masks, key=lambda mask: np.count_nonzero(inside.cut(mask)), default=np.zeros((1, 1), np.uint8))


class PoseEstimator:
    """A top-down estimator of the COCO-17 joints, such as ViTPose."""

    def __init__(self, name: str) -> None:
        with _loading(name, "--pose"):
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            self._processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        if not hasattr(self._processor, "post_process_pose_estimation") or config.num_labels != NUM_JOINTS:
            raise SetupError(
                f"--pose {name} is a {config.model_type} model with {config.num_labels} labels, but must estimate "
                f"the {NUM_JOINTS} COCO joints, as usyd-community/vitpose-base-simple does."
            )
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        with _loading(name, "--pose"):
            self._model = getattr(transformers, config.architectures[0]).from_pretrained(name).to(device)

    @torch.inference_mode()
    def __call__(self, frame: np.ndarray, box: Box) -> np.ndarray:
        """(17, 3): x and y in the frame's pixels, and confidence."""
        boxes = [[list(map(float, box))]]
        pixels = self._processor(frame, boxes=boxes, return_tensors="pt")["pixel_values"]
        pixels = pixels.to(self._model.device, self._model.dtype)
        # ViTPose+ has an expert for each training set, and COCO's is the first.
        outputs = self._model(pixels, dataset_index=torch.zeros(1, dtype=torch.long, device=pixels.device))
        [[pose]] = self._processor.post_process_pose_estimation(outputs, boxes=boxes)
        return np.column_stack([pose["keypoints"], pose["scores"].clip(0, 1)]).astype(np.float32)


def _person_pipeline(task: Any, name: str, option: str) -> Any:
    with _loading(name, option):
        pipeline = transformers.pipeline(task, model=name, trust_remote_code=False)
    labels: Mapping[int, str] = pipeline.model.config.id2label
    if not any(map(_is_person, labels.values())):
        some = ", ".join(map(repr, list(labels.values())[:6]))
        raise SetupError(f"{option} {name} has no label 'person', only such as {some}. Name a model trained on people.")
    return pipeline


def _is_person(label: str) -> bool:
    return label.split(",")[0].strip().casefold() in _PERSON_LABELS


@contextmanager
def _loading(name: str, option: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0][:300].rstrip(".")
        if isinstance(error, ImportError):
            raise missing_extra(f"{option} {name} needs another library ({reason})", "detectors") from error
        raise SetupError(
            f"{option} {name} could not be loaded: {reason}. Name a model of that kind on the Hub or in a folder."
        ) from error
