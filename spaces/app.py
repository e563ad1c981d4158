"""The Space: `mmgait demo`, with the package that lies beside this file."""

import os

from mmgait_hf import load_model
from mmgait_hf.demo.exhibit import Exhibit
from mmgait_hf.demo.server import serve_until_stopped

if __name__ == "__main__":
    exhibit = Exhibit(
        *load_model("omnigait-sim"),
        protocol="mmgait",
        people=16,
        views=3,
    )
    # A Space's container sets this variable. Anywhere else, the page stays on loopback.
    serve_until_stopped(exhibit, os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"))
