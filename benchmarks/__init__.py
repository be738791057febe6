"""ISOF measured beside its peers. Start with `python -m benchmarks.transport --help`."""
