"""The dataset card. Its front matter is what lets plain `datasets` load the folder."""

from mmgait_hf.data.columns import features
from mmgait_hf.data.summary import Summary, group_notes
from mmgait_hf.hub.cards import render
from mmgait_hf.modalities import STREAMS


def dataset_card(summary: Summary) -> str:
    manifest = summary.manifest
    is_simulated = manifest.source.kind == "simulated"
    configs = [
        {
            "config_name": name,
            "data_files": [
                {"split": split, "path": f"{manifest.data_folder}/{name}/{split}-*.parquet"} for split in entry.splits
            ],
            # Files of a narrower layout are widened to these as they load.
            "features": features(STREAMS[name], entry.layout)._to_yaml_list(),
        }
        for name, entry in manifest.contents.items()
    ]
    metadata = {
        "pretty_name": "Simulated gait sequences" if is_simulated else "Gait sequences",
        "tags": ["gait-recognition", "synthetic" if is_simulated else "biometrics"],
        "configs": configs,
    }
    return render(
        "dataset_card.md.jinja",
        metadata=metadata,
        manifest=manifest,
        streams=STREAMS,
        notes=list(group_notes(summary.notes)),
    )
