"""ISOF measured beside its peers. Run `python -m benchmarks.transport` or `benchmarks.fabric`."""
