"""Exchanging models with other toolkits."""
