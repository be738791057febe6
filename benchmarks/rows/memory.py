"""The memory that a 1 GB transfer takes beyond its two buffers."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from .. import nodes, usage
from ..errors import BenchmarkError
from ..namespaces import Link
from ..payload import Payload
from ..results import GB, MB, Figure, Result
from ..rounds import Settings

_SIZE_BYTES = GB


def extra_memory(link: Link, settings: Settings) -> list[Result]:
    # A fresh client, because this process could reuse what earlier rows left in its heap.
    spawn = multiprocessing.get_context("spawn")
    with nodes.serve(link) as node, ProcessPoolExecutor(1, spawn) as fresh:
        client_bytes, node_bytes = fresh.submit(_extra_bytes, node).result()
    parts = f"client {client_bytes / MB:.1f}, node {node_bytes / MB:.1f}"
    figure = Figure([(client_bytes + node_bytes) / MB], "MB", parts)
    return [Result(f"Extra memory of a 1 GB transfer, sealed, {link.name}", figure, "≤", 64)]


def _extra_bytes(node: nodes.Node) -> tuple[int, int]:
    """How far each side's peak rises from before the connection, less its buffer."""
    payload = Payload(_SIZE_BYTES)
    client_before = usage.reset_peak(os.getpid())
    node_before = sum(map(usage.reset_peak, usage.family(node.pid)))
    with node.open() as device:
        payload.write_and_read_s(payload.allocate_on(device))
        client_growth = usage.peak_bytes(os.getpid()) - client_before
        node_growth = sum(map(usage.peak_bytes, usage.family(node.pid))) - node_before
    # The kernel's count is approximate, but a buffer that is missing from it would hide the rest.
    if node_growth < 0.99 * _SIZE_BYTES:
        raise BenchmarkError(f"the node grew by {node_growth // MB} MB, less than its buffer")
    return client_growth, max(0, node_growth - _SIZE_BYTES)
