"""The sizes of the paper's Table 5, and how often each is moved."""

from typing import NamedTuple

from .results import GB, MB
from .rounds import Settings


class Size(NamedTuple):
    name: str
    size_bytes: int
    transfers: int  # In a round: enough for even the rarest drop to hit some.

    @property
    def round_bytes(self) -> int:
        return self.size_bytes * self.transfers

    def rounds(self, settings: Settings) -> int:
        """A transfer of 1 GB is long enough to average out short disturbances by itself."""
        return settings.rounds if self.size_bytes < GB else max(settings.rounds // 2, 1)


SIZES = (
    Size("4 B", 4, 2048),
    Size("1 KB", 1024, 2048),
    Size("1 MB", MB, 32),
    Size("10 MB", 10 * MB, 4),
    Size("100 MB", 100 * MB, 1),
    Size("1 GB", GB, 1),
)


def chosen(settings: Settings) -> list[Size]:
    return [size for size in SIZES if size.size_bytes < GB or not settings.quick]
