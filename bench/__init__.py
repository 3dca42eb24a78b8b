"""Benchmarks. `python -m bench --help` lists them; docs/benchmarks.md gives the method."""
