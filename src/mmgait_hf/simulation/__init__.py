"""Simulated walkers, seen through the sensor pipelines."""
