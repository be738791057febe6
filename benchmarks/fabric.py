"""Measure the fabric under loss and congestion, and print Markdown tables. Needs root.

Every transfer of ISOF, TCP, libfabric and memcpy is checked byte for byte, outside the timed part.
UCX's are not, because ucx_perftest can't check what it moves.
"""

from functools import partial

from .namespaces import loopback, veth
from .rig import rig
from .rows import congestion, idma, local, loss, neighbour, node_to_node, tail
from .suite import Row, Rows, Suite

ROWS: Rows = {
    "loss-plain": Row(rig, loss.plain),
    "loss-sealed": Row(rig, loss.sealed),
    "peers": Row(rig, loss.beside_peers),
    "tail": Row(rig, tail.small_writes),
    "bottleneck-alone": Row(rig, congestion.alone),
    "bottleneck-cubic": Row(rig, congestion.beside_cubic),
    "bottleneck-incast": Row(rig, congestion.incast),
    "neighbour": Row(rig, neighbour.register_beside_bulk),
    "copy": Row(partial(rig, servers=2), node_to_node.copy),
    "local": Row(loopback, local.shared_memory),
    "idma": Row(veth, idma.beside_irdma),
}

if __name__ == "__main__":
    Suite("fabric", __doc__, ROWS, full_rounds=5, quick_rounds=2, uses_libfabric=True).main()
