"""Measure the transport beside its peers, and print a Markdown table. Needs root."""

from .namespaces import loopback, veth
from .rows import bandwidth, command, idle, latency, memory, scaling
from .suite import Row, Rows, Suite

ROWS: Rows = {
    "plain-loopback": Row(loopback, bandwidth.plain_loopback),
    "plain-veth": Row(veth, bandwidth.plain_veth),
    "sealed-loopback": Row(loopback, bandwidth.sealed_loopback),
    "sealed-veth": Row(veth, bandwidth.sealed_veth),
    "register-loopback": Row(loopback, latency.register_read),
    "register-veth": Row(veth, latency.register_read),
    "kernel-loopback": Row(loopback, latency.empty_kernel),
    "kernel-veth": Row(veth, latency.empty_kernel),
    "memory": Row(loopback, memory.extra_memory),
    "scaling": Row(loopback, scaling.linear_time),
    "idle": Row(loopback, idle.idle_node),
    "run": Row(loopback, command.isof_run),
}

if __name__ == "__main__":
    Suite("transport", __doc__, ROWS, full_rounds=7, quick_rounds=3).main()
