"""Tiny random models: these check the wiring, not the quality."""

import numpy as np
import pytest
import torch
import transformers

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract_clip
from mmgait_hf.sensors.align import Box, align_figure
from mmgait_hf.sensors.networks import Detector, PoseEstimator, Segmenter

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def save(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    torch.manual_seed(0)
    folder, labels = tmp_path_factory.mktemp("models"), {0: "wall", 1: "person"}
    config = transformers.YolosConfig(
        **SMALL, intermediate_size=8, image_size=[32, 32], num_detection_tokens=1, id2label=labels
    )
    detector = transformers.YolosForObjectDetection(config)
    detector.class_labels_classifier.layers[-1].bias.data = torch.tensor([0.0, 9, 0])
    stage = {"depths": [1], "sr_ratios": [1], "hidden_sizes": [8], "num_attention_heads": [1]}
    config = transformers.SegformerConfig(num_encoder_blocks=1, decoder_hidden_size=8, id2label=labels, **stage)
    segmenter = transformers.SegformerForSemanticSegmentation(config)
    segmenter.decode_head.classifier.bias.data = torch.tensor([0.0, 9])
    backbone = transformers.VitPoseBackboneConfig(**SMALL, image_size=[64, 48], out_indices=[1])
    estimator = transformers.VitPoseForPoseEstimation(
        transformers.VitPoseConfig(backbone_config=backbone, num_labels=17)
    )
    estimator.head.conv.bias.data.fill_(0.5)
    edges, sides = {"shortest_edge": 32, "longest_edge": 64}, {"height": 64, "width": 48}
    return {
        "detector": save(folder / "detector", detector, transformers.YolosImageProcessorPil(size=edges)),
        "segmenter": save(folder / "segmenter", segmenter, transformers.SegformerImageProcessorPil(size=sides)),
        "pose": save(folder / "pose", estimator, transformers.VitPoseImageProcessorPil(size=sides)),
    }


def test_a_detector_gives_boxes_in_the_frames_pixels(models, film):
    [(box, score)] = Detector(models["detector"])(film.room)
    np.testing.assert_allclose(box, (60, 30, 120, 60), atol=2)  # an untrained head predicts the middle half
    assert score > 0.99


def test_a_segmenter_sees_the_box_and_a_margin(models, film):
    mask = Segmenter(models["segmenter"])(film.room, Box(50, 20, 30, 80))
    assert mask.shape == (96, 46)
    assert mask.min() == 255


def test_models_replace_the_background(models, film, tmp_path, monkeypatch):
    boxes = (Box(15 + 6 * tick, 20, 24, 88) for tick in [*range(12)] * 2)
    monkeypatch.setattr(Detector, "__call__", lambda *_: [(next(boxes), 0.9)])
    video = film.save(tmp_path / "clip.mp4", film.frames(12))
    with pytest.raises(MMGaitError, match="do not show one whole body"):  # the segmenter marks all that it sees
        extract_clip(video, **models)
    monkeypatch.setattr(Segmenter, "__call__", lambda _, frame, box: film.mask(120, box.left / 6))
    [track] = extract_clip(video, **models).tracks
    assert track.streams["heatmap"].shape == (12, 2, 64, 64)
    np.testing.assert_array_equal(track.streams["rgb_sils"][0], align_figure(film.mask(120, 2.5)))
    offsets = track.streams["pose2d"][..., 0] - (27 + 6 * np.arange(12))[:, None]
    assert np.abs(np.median(offsets, axis=1)).max() < 45


def test_the_wrong_model_is_named(models, tmp_path):
    with pytest.raises(MMGaitError, match="17 COCO joints"):
        PoseEstimator(models["detector"])
    with pytest.raises(MMGaitError, match=r"--detector .* could not be loaded"):
        Detector(str(tmp_path))
