"""Speed, memory and learning benchmarks. Run them from the repository's root, on an idle machine."""
