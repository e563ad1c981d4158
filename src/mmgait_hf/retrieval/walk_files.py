"""Reading one person's walks from whatever the user names: a stream's file, a walk's folder, or a raw recording."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mmgait_hf.data.listing import check_size, disk_file
from mmgait_hf.data.pickles import MAX_PICKLE_BYTES, load_pickle
from mmgait_hf.data.recordings import MAX_SEQUENCE_BYTES, is_oversized
from mmgait_hf.data.summary import Note, printable
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.trials import listing
from mmgait_hf.extraction.clip import blaming
from mmgait_hf.extraction.footage import footage_role
from mmgait_hf.extraction.numpy_files import NUMPY_SUFFIXES, load_array
from mmgait_hf.extraction.take import Track
from mmgait_hf.modalities import STREAMS, Recording, is_fed, streams_of
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.routing import find_output
from mmgait_hf.retrieval.passes import RawOptions
from mmgait_hf.retrieval.screening import converted, report
from mmgait_hf.sensors.conventions import DRAWINGS, MMGAIT_CONVENTIONS, detect_conventions, foreign_drawings, of_streams

_STREAM_SUFFIXES = (".pkl", *NUMPY_SUFFIXES)
_BY_STEM = {stem: stream.name for stream in STREAMS.values() for stem in (stream.name, stream.release_name)}


def possible_outputs(config: GaitConfig, streams: Collection[str]) -> list[str]:
    """The listed outputs that these streams give. Silhouettes come first: they depend least on clothes and room."""
    possible = [output for output in config.outputs if is_fed(output, streams)]
    return sorted(possible, key=lambda output: not (output in STREAMS and STREAMS[output].is_silhouette))


def pick_outputs(config: GaitConfig, streams: Collection[str], asked: Sequence[str], source: object) -> list[str]:
    """The outputs ``asked`` for, listed or not, by the model's names; by default its own choice, or the first."""
    possible = possible_outputs(config, streams)
    default = [preferred] if (preferred := config.default_output(streams)) else possible[:1]
    outputs = list(dict.fromkeys(find_output(config, name) for name in asked)) or default
    if not outputs or not all(is_fed(output, streams) for output in outputs):
        raise MMGaitError(
            f"{printable(str(source))} has {listing(streams)}, which cannot give {listing(outputs or config.outputs)}. "
            + (f"Choose among: {', '.join(possible)}." if possible else "Use a model that takes one of these streams.")
        )
    return outputs


def pick_known_outputs(
    config: GaitConfig,
    streams: Collection[str],
    asked: Sequence[str],
    source: object,
    conventions_of: Callable[[list[str]], Mapping[str, str]],
) -> list[str]:
    """`pick_outputs`, which by default passes over the streams that are not drawn as the model knows them."""
    outputs = pick_outputs(config, streams, asked, source)
    foreign = {} if asked else foreign_drawings(config.conventions, conventions_of(needed_streams(outputs)))
    others = [name for name in streams if name not in foreign]
    if not foreign or not possible_outputs(config, others):  # the processor refuses a foreign drawing
        return outputs
    report(Note("skipped", "streams in another drawing", str(source), reason) for reason in foreign.values())
    return pick_known_outputs(config, others, asked, source, conventions_of)


def needed_streams(outputs: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for output in outputs for name in streams_of(output)))


class SourceWalks(NamedTuple):
    """What one path holds: a walk, or one for each pass of a raw recording."""

    path: Path
    outputs: list[str]
    walks: list[dict[str, Recording]]
    """Each has the streams that the outputs need."""
    notes: list[Note]
    passes: Sequence[Track] = ()

    def describe_passes(self) -> str:
        """People who walk one after another look like one person's passes, so the user must be told."""
        listed = ", ".join(
            f"person {track.person} from {track.start:.1f} to {track.end:.1f} s" for track in self.passes
        )
        return printable(
            f"{self.path} has {len(self.passes)} passes, which count as one person: {listed}. "
            "If they are different people, choose with --person."
        )


def read_walks(path: Path, config: GaitConfig, asked: Sequence[str] = (), raw: RawOptions | None = None) -> SourceWalks:
    """One person's walks for the outputs ``asked`` for, or for the model's first that the path can give."""
    if not path.exists():
        raise MMGaitError(f"{printable(str(path))} does not exist. Name a video, a stream's file or a walk's folder.")
    raw = raw or RawOptions()
    if not raw.sensor and footage_role(path) != "recording":
        return _read_files(path, config, asked)
    outputs = pick_known_outputs(
        config, raw.offered_streams(), asked, path, lambda streams: of_streams(MMGAIT_CONVENTIONS, streams)
    )
    needed = needed_streams(outputs)
    tracks, notes = raw.extract(path, needed)
    passes = [track for track in tracks if track.streams.keys() >= set(needed)]
    if not passes:
        raise MMGaitError(f"No pass in {printable(str(path))} gives all of {listing(needed)}. Choose another --stream.")
    if lacking := len(tracks) - len(passes):
        notes = [*notes, Note("skipped", "passes that lack a stream", str(path), amount=lacking)]
    return SourceWalks(path, outputs, [track.streams for track in passes], notes, passes)


def _read_files(path: Path, config: GaitConfig, asked: Sequence[str]) -> SourceWalks:
    files = _find_files(path, config, asked)

    def conventions_of(streams: list[str]) -> dict[str, str]:
        drawn = {name: _read(files[name], name, [], keep_length=False) for name in streams if name in DRAWINGS}
        return {key: value for entry in drawn.items() for key, value in detect_conventions(*entry).items()}

    outputs = pick_known_outputs(config, files, asked, path, conventions_of)
    needed = needed_streams(outputs)
    notes: list[Note] = []
    walk = {name: _read(files[name], name, notes, keep_length=len(needed) > 1) for name in needed}
    return SourceWalks(path, outputs, [walk], notes)


def _find_files(path: Path, config: GaitConfig, asked: Sequence[str]) -> Mapping[str, Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    files = [file for file in files if file.suffix.lower() in _STREAM_SUFFIXES and not file.name.startswith(".")]
    if named := {_BY_STEM[file.stem]: file for file in files if file.stem in _BY_STEM}:
        return named
    if len(files) != 1:
        raise MMGaitError(
            f"{printable(str(path))} is not a video, a .pkl, .npy or .npz file, or a folder with files such as "
            "rgb_sils.pkl. For images or scans give --sensor, such as `--sensor masks`; for a dataset, --data."
        )
    streams = {name for output in asked for name in streams_of(output)} or set(config.streams)
    if len(streams) != 1:
        raise MMGaitError(
            f"The name of {printable(str(files[0]))} does not say which stream it holds. "
            f"Give --stream with one of: {', '.join(config.streams)}."
        )
    return {streams.pop(): files[0]}


def _read(path: Path, stream: str, notes: list[Note], keep_length: bool) -> Recording:
    with blaming(str(path)):
        file = disk_file(path.name, str(path), path.stat().st_size)
        check_size(file.size, MAX_PICKLE_BYTES)
        is_numpy = path.suffix.lower() in NUMPY_SUFFIXES
        value = load_array(path, MAX_PICKLE_BYTES) if is_numpy else load_pickle(file.read(MAX_PICKLE_BYTES))
        if is_oversized(STREAMS[stream], value):
            raise MMGaitError(f"holds a sequence over the limit of {MAX_SEQUENCE_BYTES >> 20} MiB. Cut it shorter")
        return converted(stream, value, str(path), notes, keep_length)
