"""Simulated walkers, seen through the same sensor functions as real recordings."""

from mmgait_hf.simulation.export import simulate
from mmgait_hf.simulation.sheet import contact_sheet
from mmgait_hf.simulation.simulator import Simulator

__all__ = ["Simulator", "contact_sheet", "simulate"]
