"""The files of one walk as its streams."""

from collections.abc import Iterator
from contextlib import suppress

from mmgait_hf.data.listing import File
from mmgait_hf.data.masks import read_masks
from mmgait_hf.data.pickles import MAX_PICKLE_BYTES, load_pickle
from mmgait_hf.data.recordings import StreamScale, is_oversized
from mmgait_hf.data.scales import SAMPLED_WALKS, find_scale
from mmgait_hf.data.summary import Note, Reading
from mmgait_hf.data.tree import Tree, is_pickle
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_SIZE, STREAMS, Stream, Walk
from mmgait_hf.sensors.plausibility import MIN_FRAMES, distinct_frames

PLACEHOLDER_BYTES = 10
"""The release marks a missing stream with a file no larger than this."""
SHORT = f"sequences of under {MIN_FRAMES} distinct frames, which the benchmark scores but a gallery refuses"


class WalkReader:
    """Reads all walks of a stream on one scale, which it finds first."""

    def __init__(self, tree: Tree, stated: StreamScale) -> None:
        self.tree = tree
        self.frame_size = stated.frame_size or FRAME_SIZE
        self.scales = {name: find_scale(stream, self._samples(stream), stated) for name, stream in STREAMS.items()}

    def __call__(self, walk: Walk) -> Reading:
        reading = Reading()
        for name, files in self.tree[walk].items():
            stream, file = STREAMS[name], files[0]
            if not is_pickle(file):
                read_masks(stream, files, reading, self.frame_size)
            elif file.size <= PLACEHOLDER_BYTES:
                reading.skip(f"placeholders of at most {PLACEHOLDER_BYTES} bytes", file.name)
            else:
                try:
                    reading.add(stream, _load(file), file.name, self.scales[name], len(self.tree[walk]) > 1)
                except MMGaitError as error:
                    reading.skip("unreadable pickles", file.name, str(error))
            if name in reading.streams and (count := distinct_frames(stream, reading.streams[name])) < MIN_FRAMES:
                reading.notes.append(Note("kept", SHORT, str(walk), f"{name} has {count}"))
        return reading

    def _samples(self, stream: Stream) -> Iterator[object]:
        firsts = (streams[stream.name][0] for streams in self.tree.values() if stream.name in streams)
        files = [file for file in firsts if is_pickle(file) and file.size > PLACEHOLDER_BYTES]
        for file in files[:: -(-len(files) // SAMPLED_WALKS) or 1]:
            with suppress(MMGaitError):
                if not is_oversized(stream, value := _load(file)):
                    yield value


def _load(file: File) -> object:
    return load_pickle(file.read(MAX_PICKLE_BYTES))
