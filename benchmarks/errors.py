"""The one error that a benchmark reports as a line instead of a traceback."""


class BenchmarkError(Exception):
    """A measurement could not be made, or its data arrived wrong."""
