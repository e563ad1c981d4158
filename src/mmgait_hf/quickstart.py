"""The whole path on simulated people."""
