"""Serving the page, with nothing shared, counted or kept."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mmgait_hf.demo.exhibit import Exhibit
from mmgait_hf.demo.overview import Overview
from mmgait_hf.demo.views import render
from mmgait_hf.demo.visitors import MAX_MEGABYTES, Visitors
from mmgait_hf.sensors.extras import missing_extra

_STRAY_UPLOAD_SECONDS = 120
"""How often Gradio sweeps up uploads that were never read, and how old they must be."""


def serve_until_stopped(exhibit: Exhibit, host: str, port: int | None = None) -> None:
    with suppress(KeyboardInterrupt), serve(exhibit, host, port) as page:
        print(f"Open {page.local_url} in a browser. Ctrl-C stops it.", flush=True)
        while page.is_running:
            time.sleep(1)


@contextmanager
def serve(exhibit: Exhibit, host: str = "127.0.0.1", port: int | None = None) -> Iterator[Any]:
    """Yield the running `gradio.Blocks`, while the embeddings are still being prepared."""
    if missing := [module for module in ("gradio", "sklearn") if not find_spec(module)]:
        raise missing_extra(f"The demo needs {' and '.join(missing)}", "demo")
    with ExitStack() as stack:
        # Gradio's own folder for uploads is shared with, and readable by, the computer's other users.
        uploads = Path(stack.enter_context(TemporaryDirectory(prefix="mmgait-demo-"))).resolve()
        os.environ.update(GRADIO_TEMP_DIR=str(uploads), GRADIO_ANALYTICS_ENABLED="False")
        stack.callback(os.environ.pop, "GRADIO_TEMP_DIR")
        stack.callback(exhibit.close)
        overview = Overview(exhibit)
        page = _launch(overview, uploads, host, port)
        stack.callback(page.close, verbose=False)
        overview.start()
        yield page


def _launch(overview: Overview, uploads: Path, host: str, port: int | None) -> Any:
    import gradio as gr

    from mmgait_hf.demo.clips_tab import clips_tab
    from mmgait_hf.demo.tabs import explore_tab, retrieve_tab
    from mmgait_hf.demo.widgets import PAGE_FILES, panel

    sweep = (_STRAY_UPLOAD_SECONDS, _STRAY_UPLOAD_SECONDS)
    with gr.Blocks(
        title="Cross-modal gait retrieval", fill_width=True, analytics_enabled=False, delete_cache=sweep
    ) as page:
        panel("header", render("header", overview.exhibit))
        with gr.Tab("Retrieve"):
            retrieve_tab(page, overview.exhibit)
        with gr.Tab("Explore"):
            explore_tab(page, overview)
        with gr.Tab("Own clips"):
            clips_tab(page, Visitors(overview.exhibit), uploads)
    page.queue(max_size=100).launch(
        server_name=host,
        server_port=port,
        share=False,
        run_history=False,
        enable_monitoring=False,
        mcp_server=False,
        ssr_mode=False,
        max_file_size=f"{MAX_MEGABYTES}mb",
        footer_links=[],
        theme=gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        css_paths=PAGE_FILES / "style.css",
        prevent_thread_lock=True,
        quiet=True,
    )
    return page
