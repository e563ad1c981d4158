import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS
from mmgait_hf.retrieval.walk_files import read_walks
from mmgait_hf.training.catalog import load_recipe


@pytest.mark.parametrize("recipe", ["omnigaitpp-tiny", "omnigait-any-tiny"])
def test_an_unlisted_fusion_is_read_if_the_walk_has_its_streams(recipe, tmp_path):
    config, names = load_recipe(recipe).build_config(num_classes=2), ["depth", "rgb_sils", "lidar_depth"]
    for name in names:
        np.save(
            tmp_path / f"{name}.npy",
            np.random.default_rng(0).integers(256, size=(2, *STREAMS[name].frame_shape), dtype=np.uint8),
        )
    _, [output], [streams], *_ = read_walks(tmp_path, config, ["+".join(names)])
    assert output not in config.outputs
    assert (output, set(streams)) == (config.name_output(names), set(names))
    (tmp_path / "depth.npy").unlink()
    with pytest.raises(MMGaitError, match="has lidar_depth, rgb_sils, which cannot give rgb_sils"):
        read_walks(tmp_path, config, ["+".join(names)])
