"""The numbers in the paper's text and tables. Our copy lacks its plots."""

from collections.abc import Mapping

from ..sizes import SIZES
from .record import Line, Source

BOX_UNITS = 32
BETWEEN_NODES_US = 1.36
BETWEEN_NODES_THROUGHPUT_PERCENT = 92
SCALE_OUT_S = 6.94
ECDH_CORES = 64
ECDH_SPEED_UPS = {"64 cores on PCIe": 124, "64 cores over the network": 47}

_TABLE_5_US = {"write": (10, 10, 103, 939, 9126, 91121), "read": (4, 4, 94, 905, 8962, 89198)}


def line(name: str, values: Mapping[str, float]) -> Line:
    return Line(name, {column: [value] for column, value in values.items()}, Source.PAPER)


def table_5(operation: str, columns: int = len(SIZES)) -> Line:
    times_us = zip(SIZES, _TABLE_5_US[operation][:columns], strict=False)
    return line("Table 5", {size.name: time_us for size, time_us in times_us})
