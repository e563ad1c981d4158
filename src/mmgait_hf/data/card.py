"""The dataset card. Its front matter is what lets plain `datasets` load the folder."""

from mmgait_hf.data.columns import features
from mmgait_hf.data.summary import Summary, group_notes
from mmgait_hf.hub.cards import render
from mmgait_hf.modalities import STREAMS
from mmgait_hf.sensors.conventions import describe_conventions

FOLDER_PLACEHOLDER = "path/to/this/folder"
"""In the card's example. Pushing puts the repository's id in its place."""
ACCESS_TERMS = (
    "These are biometric recordings of real people. Access is for research under the terms of their source, "
    "and does not include the right to pass them on."
)
"""What the Hub shows to those who ask for access to a gated repository."""


def dataset_card(summary: Summary) -> str:
    manifest = summary.manifest
    is_simulated = manifest.source.kind == "simulated"
    configs = [
        {
            "config_name": name,
            "data_files": [{"split": split, "path": manifest.shard_pattern(name, split)} for split in entry.splits],
            # Files of a narrower layout are widened to these as they load.
            "features": features(STREAMS[name], entry.layout)._to_yaml_list(),
        }
        for name, entry in manifest.contents.items()
    ]
    metadata = {
        "pretty_name": "Simulated gait sequences" if is_simulated else "Gait sequences",
        "tags": ["gait-recognition", "synthetic" if is_simulated else "biometrics"],
        **({} if is_simulated else {"extra_gated_prompt": ACCESS_TERMS}),
        "configs": configs,
    }
    return render(
        "dataset_card.md.jinja",
        metadata=metadata,
        manifest=manifest,
        streams=STREAMS,
        conventions=describe_conventions(manifest.conventions),
        folder=FOLDER_PLACEHOLDER,
        notes=list(group_notes(summary.notes)),
    )
