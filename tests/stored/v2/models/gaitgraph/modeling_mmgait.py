from mmgait_hf import GaitGraphConfig, GaitGraphModel  # noqa: F401
