"""Races against other libraries. Run one as `python -m benchmarks.NAME --help`."""
