"""Gait models."""
