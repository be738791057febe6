"""Hosts on one switch, each of which loses a share of the packets that reach it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .. import processes
from ..namespaces import End, Namespace, namespace
from ..rig import Count, RandomLoss

# A batch of one segment is a wire packet. Larger ones would be lost 40 datagrams at a time.
_LIKE_A_WIRE = ("mtu", "1500", "gso_max_segs", "1")
_CHAIN = "ip soak arrivals"


class Network:
    def __init__(self, hosts: dict[str, End]) -> None:
        self.hosts = hosts

    def losses(self) -> Count:
        packets = {"offered": 0, "dropped": 0}
        for host in self.hosts.values():
            listing = processes.run(host.namespace.command("nft", "--json", "list counters"))
            for entry in json.loads(listing)["nftables"]:
                if counter := entry.get("counter"):
                    packets[counter["name"]] += counter["packets"]
        return Count(**packets)

    def pids(self) -> set[int]:
        """Of every process on the hosts, orphans included."""
        ours = {
            Path("/run/netns", host.namespace.name).stat().st_ino for host in self.hosts.values()
        }
        pids = set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It has ended.
                if (process / "ns" / "net").stat().st_ino in ours:
                    pids.add(int(process.name))
        return pids


@contextmanager
def network(names: Sequence[str], loss: RandomLoss) -> Iterator[Network]:
    with ExitStack() as stack:
        switch = stack.enter_context(namespace("switch"))
        switch.ip("link", "add", "switch", "up", "type", "bridge")
        hosts = {}
        for number, name in enumerate(names, 1):
            hosts[name] = End(stack.enter_context(namespace(name)), "e0", f"198.18.0.{number}")
            _plug_in(hosts[name], switch, f"port{number}")
            _lose_arrivals(hosts[name].namespace, loss)
        yield Network(hosts)


def _plug_in(host: End, switch: Namespace, port: str) -> None:
    far_side = ("peer", "name", host.interface, "netns", host.namespace.name)
    switch.ip("link", "add", port, "up", "master", "switch", "type", "veth", *far_side)
    host.namespace.ip("address", "add", f"{host.address}/24", "dev", host.interface)
    # The nodes of one box reach each other over loopback.
    for interface in (host.interface, "lo"):
        host.namespace.ip("link", "set", interface, *_LIKE_A_WIRE, "up")


def _lose_arrivals(host: Namespace, loss: RandomLoss) -> None:
    script = [
        "add table ip soak",
        "add counter ip soak offered",
        "add counter ip soak dropped",
        f"add chain {_CHAIN} {{ type filter hook input priority 0; }}",
        f"add rule {_CHAIN} counter name offered",
        f"add rule {_CHAIN} {loss.match} counter name dropped drop",
    ]
    processes.run(host.command("nft", "; ".join(script)))
