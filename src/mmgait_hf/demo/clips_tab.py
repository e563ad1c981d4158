"""The tab for a visitor's own clips."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from mmgait_hf.demo.views import explaining, render
from mmgait_hf.demo.visitors import CAMERAS, FILMING_ADVICE, MAX_MEGABYTES, MAX_NAME_LENGTH, MAX_SECONDS, Visitors
from mmgait_hf.demo.widgets import choice, panel, titled
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.footage import VIDEO_SUFFIXES

CONSENT = "Everybody in my clips has agreed to have their walk analysed here."


def clips_tab(page: gr.Blocks, visitors: Visitors, uploads: Path) -> None:
    panel("terms", render("terms", MAX_MEGABYTES, MAX_SECONDS, FILMING_ADVICE))
    with gr.Row():
        with gr.Column(scale=2):
            consent = gr.Checkbox(label=CONSENT)
            sensor = gr.Radio(list(CAMERAS), value="Colour", label="Camera")
            upload = gr.File(
                label="Video", file_types=list(VIDEO_SUFFIXES), interactive=False, height=170, elem_id="upload"
            )
            roster = panel("roster", render("roster", {}))
            with gr.Row(equal_height=True):
                enrolled = choice("Enrolled person", [], None, scale=2)
                remove = gr.Button("Remove", min_width=110)
            erase = gr.Button("Erase my clip and gallery", variant="stop")
        with gr.Column(scale=3):
            extracted = panel("extracted")
            with gr.Row():
                track, output = choice("Track", [], None), choice("Stream", [], None, scale=2)
                name = gr.Textbox(label="Name", max_lines=1, max_length=MAX_NAME_LENGTH, scale=2)
            with gr.Row():
                enroll, identify = gr.Button("Enrol under this name"), gr.Button("Who is this?", variant="primary")
            answer = panel("answer")

    def clip_views(html: str, tracks: int = 0, outputs: list[str] | None = None) -> tuple[Any, ...]:
        return (
            html,
            gr.Dropdown([(f"Track {index + 1}", index) for index in range(tracks)], value=0 if tracks else None),
            gr.Dropdown(titled(outputs or []), value=outputs[0] if outputs else None),
            None,
            "",
        )

    def receive(path: str | None, camera: str, has_consent: bool, request: gr.Request) -> tuple[Any, ...]:
        try:
            if not path or not Path(path).is_file() or not Path(path).resolve().is_relative_to(uploads):
                raise MMGaitError("The upload did not arrive. Try again.")
            visitor = visitors.get(request.session_hash)
            outputs = visitor.receive(Path(path), camera, has_consent)
        except MMGaitError as error:
            return clip_views(render("problem", error))
        html = render("extracted", visitor.clip, visitor.left_out)
        return clip_views(html, len(visitor.clip.tracks) if visitor.clip else 0, outputs)

    @explaining
    def add(person: str, index: int | None, stream: str, request: gr.Request) -> str:
        is_new = visitors.get(request.session_hash).enroll(person or "", index, stream)
        return render("done", f"Enrolled {person}." if is_new else f"This walk is already enrolled as {person}.")

    @explaining
    def search(index: int | None, stream: str, request: gr.Request) -> str:
        return render("ranking", visitors.get(request.session_hash).identify(index, stream))

    @explaining
    def drop(person: str | None, request: gr.Request) -> str:
        if not person:
            raise MMGaitError("Choose the person to remove.")
        visitors.get(request.session_hash).gallery.remove(person)
        return render("done", f"Removed {person}.")

    def list_people(request: gr.Request) -> tuple[str, gr.Dropdown]:
        people = visitors.get(request.session_hash).gallery.people
        return render("roster", people), gr.Dropdown(list(people), value=next(iter(people), None))

    def start_over(request: gr.Request) -> tuple[Any, ...]:
        visitors.forget(request.session_hash)
        return clip_views("")

    def leave(request: gr.Request) -> None:
        visitors.forget(request.session_hash)
        # Gradio keeps a copy of all that it last sent to each page.
        page.state_holder.session_data.pop(request.session_hash or "", None)

    def on(event: Any, handler: Callable[..., Any], inputs: Any, outputs: Any, shown_on: Any = ()) -> Any:
        return event(handler, inputs, outputs, show_progress_on=list(shown_on) or answer, api_visibility="private")

    about_clip = [extracted, track, output, upload, answer]
    on(consent.change, lambda agreed: gr.File(interactive=agreed), consent, upload)
    on(upload.upload, receive, [upload, sensor, consent], about_clip, [upload])
    on(identify.click, search, [track, output], answer)
    for change in (
        on(enroll.click, add, [name, track, output], answer),
        on(remove.click, drop, enrolled, answer),
        on(erase.click, start_over, None, about_clip),
    ):
        on(change.then, list_people, None, [roster, enrolled])
    page.unload(leave)
