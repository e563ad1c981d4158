"""HTML for the page. Jinja escapes every name, and animations travel inside it, so none is a file on the server."""

import base64
import io
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_RATE, STREAMS, Recording, streams_of
from mmgait_hf.simulation.sheet import draw_tile

P = ParamSpec("P")

SHOWN_FRAMES = 40
SHOWN_POINTS = 1500


def title(output: str) -> str:
    return " + ".join(STREAMS[name].title for name in streams_of(output))


def animate(name: str, recording: Recording) -> str:
    """The first frames of any stream, as the address of an image."""
    stream, frames = STREAMS[name], recording[:SHOWN_FRAMES]
    if stream.kind == "image":
        height, width = np.shape(frames)[-2:]
        margin = max(height - width, 0) // 2
        frames = np.pad(frames, [*[(0, 0)] * (np.ndim(frames) - 1), (margin, margin)])
    else:
        upward = 1 if stream.kind == "pose" else 2
        frames = [frame for frame in frames if len(frame) and np.ptp(frame[:, upward])]
    images = [Image.fromarray(draw_tile(stream, frames, index)) for index in range(len(frames))]
    images = images or [Image.new("RGB", (1, 1))]
    file = io.BytesIO()
    images[0].save(
        file, "WEBP", save_all=True, append_images=images[1:], duration=1000 // FRAME_RATE, quality=85, method=0
    )
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def cloud_frames(recording: Recording) -> list[list[list[int]]]:
    """Each frame in centimetres from the walker's middle, for the viewer to turn."""
    frames = [frame[:: len(frame) // SHOWN_POINTS + 1] for frame in recording[:SHOWN_FRAMES] if len(frame)]
    if not frames:
        return []
    middle_height = np.percentile(np.concatenate(frames)[:, 2], [1, 99]).mean()
    return [
        np.rint(100 * (frame - [*np.median(frame[:, :2], 0), middle_height])).astype(int).tolist() for frame in frames
    ]


_environment = Environment(
    loader=PackageLoader("mmgait_hf.demo", "page"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_environment.globals |= {"animate": animate}
_environment.filters |= {"title_of": title}


def render(view: str, *arguments: Any) -> str:
    """Call a macro of the page's template."""
    return str(getattr(_environment.get_template("views.html.jinja").module, view)(*arguments))


def explaining(handler: Callable[P, str]) -> Callable[P, str]:
    """Show a mistake where the result would be. Gradio's own messages vanish, and read their text as HTML."""

    @wraps(handler)
    def explained(*arguments: P.args, **keywords: P.kwargs) -> str:
        try:
            return handler(*arguments, **keywords)
        except MMGaitError as error:
            return render("problem", error)

    return explained
