"""Importing checkpoints of OpenGait, and of the MMGait code that builds on it."""
