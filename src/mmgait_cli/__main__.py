"""``python -m mmgait_cli`` is ``mmgait``, for launchers that take a module."""

from mmgait_cli import main

main()
