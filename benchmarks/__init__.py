"""Benchmarks of the samplers. Run `python -m benchmarks --help` from the repository root."""
