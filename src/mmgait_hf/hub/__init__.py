"""Resolving ids, and the cards that say where data and models came from."""
