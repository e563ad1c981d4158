"""Tuned kernels, each beside the plain version that tests compare it with."""
