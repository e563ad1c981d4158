"""Enrolling people and searching for them, and the transformers pipeline."""
