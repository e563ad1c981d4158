"""From a lab's own recordings to streams: one clip in memory, or a whole tree on disk."""

from mmgait_hf.extraction.clip import Clip, extract_clip
from mmgait_hf.extraction.take import Track
from mmgait_hf.extraction.tree import extract

__all__ = ["Clip", "Track", "extract", "extract_clip"]
