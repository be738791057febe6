"""The packages of an extra are imported on use."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._errors import IsofError


class MissingExtraError(IsofError, ImportError):
    """A package of an extra isn't installed."""


@contextmanager
def needing_extra(extra: str, user: str) -> Iterator[None]:
    """Surrounds imports, so that a missing package gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise MissingExtraError(
            f"{user} needs {package}; in ISOF's checkout, run: pip install '.[{extra}]'",
            name=package,
        ) from None
