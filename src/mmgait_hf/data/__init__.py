"""Readers, the Parquet dataset folder, its memory-mapped store and the sampler."""
