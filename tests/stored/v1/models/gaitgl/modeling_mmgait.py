from mmgait_hf import GaitGLConfig, GaitGLModel  # noqa: F401
