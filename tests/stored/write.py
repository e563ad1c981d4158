"""Write what this release stores, for later releases to open: ``PYTHONPATH=tests python tests/stored/write.py v3``.

Run it once, when a format version is raised. Never rewrite an older version's folder.
"""

import shutil
import sys
from pathlib import Path

from safetensors.torch import save_file

from mmgait_hf.data.writer import write_dataset
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import Walk
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.loop import train
from model_zoo import embed, tiny_model
from stored_inputs import RUN_SETTINGS, stored_walks

root = Path(__file__).with_name(sys.argv[1])
root.mkdir()

NARROW = {"channels": [4, 4], "joint_channels": [4], "frame_dim": 8, "embedding_dim": 8}
# Version 1 has every family. Later ones have only those whose files gained something.
SETTINGS = {
    "gaitgraph": {"streams": ["pose3d"], "conventions": {"pose3d": "coco17"}},
    "omnigait-any": {"streams": ["rgb_sils", "pose3d"], "conventions": {"pose3d": "h36m17"}} | NARROW,
}

embeddings = {}
for family, settings in SETTINGS.items():
    model = tiny_model(family, **settings)
    model.save_pretrained(root / "models" / family)
    model.config.make_processor().save_pretrained(root / "models" / family)
    output = model.config.outputs[-1]
    embeddings[family] = embed(model, stored_walks(model.config.streams), [output])[output].contiguous()
save_file(embeddings, root / "embeddings.safetensors")


def load(walk):
    streams = stored_walks(["rgb_sils", "heatmap", "pose2d", "radar_pcd"], int(walk.subject))
    return {name: recording[:2] for name, (recording,) in streams.items()}


walks = [Walk(f"{index:04d}", "NM-01", "090") for index in range(3)]
source = DataSource(kind="simulated", description="parity inputs")
write_dataset(root / "dataset", {"train": walks[:2], "test": walks[2:]}, load, source=source, fingerprint="1")
train(load_recipe("gaitbase-tiny", RUN_SETTINGS), root / "dataset", root / "run", max_steps=1)
shutil.rmtree(root / "run" / "logs")
