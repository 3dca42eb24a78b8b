"""The cached stages, the work folder and parallel execution."""
