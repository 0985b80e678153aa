"""Benchmarks. `make benchmark` runs them all; docs/performance.md has the results."""
