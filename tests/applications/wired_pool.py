"""A served pool whose nodes, each in a network namespace, have only a topology's links."""

import json
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from harness import needs
from harness.pools import ServedPool
from harness.waiting import eventually

import isof
from benchmarks import processes
from benchmarks.namespaces import namespace
from benchmarks.nodes import ISOF
from isof._keys import node_name, read_key_file
from isof._pool.model import Enrolment
from isof._pool.topology_file import read_topology_file
from isof._wire.codes import Limit, Opcode

HUB_ADDRESS = "198.19.0.1"
_PROBE_PORT = 9
# In bits from the start of the UDP header: the routing header's fields, and the opcode behind it.
_OPCODE, _HOP_LIMIT, _INNER_OPCODE = "@th,64,8", "@th,72,8", "@th,160,8"


class Traffic(NamedTuple):
    link_bytes: int  # Summed over the links, and so byte-hops.
    packets_by_hop: Counter  # Routed packets, by which hop of their path they were on.
    forwarded: Counter  # By the nodes' own counts.

    def since(self, earlier):
        return Traffic(*(now - then for now, then in zip(self, earlier, strict=True)))


class WiredPool:
    """The manager and its clients are in `hub`, which has a link of its own to each node."""

    def __init__(self, folder, topology_file, stack):
        self._folder = folder
        self.links = read_topology_file(topology_file).links
        names = sorted({name for link in self.links for name in link}, key=lambda n: (len(n), n))
        self.addresses = {name: f"198.18.0.{number}" for number, name in enumerate(names, 1)}
        self.hub = stack.enter_context(namespace("hub"))
        self._hosts = {name: stack.enter_context(namespace(name)) for name in names}
        self._wire()
        nodes = [stack.enter_context(self._start_node(name)) for name in names]
        stack.enter_context(self.hub.entered())
        self.served = stack.enter_context(closing(ServedPool(folder)))
        self._admins = {}
        for name, node in zip(names, nodes, strict=True):
            address, key_file = node.wait_until_listening(), folder / f"{name}.key"
            key = read_key_file(key_file)
            about = {"node": node_name(key.node), "key": key.secret.hex(), "address": address}
            self.served.call("POST", "nodes", Enrolment(name=name, **about))
            self._admins[name] = stack.enter_context(isof.administer(address, key_file=key_file))
        self.set_links(topology_file)

    def set_links(self, topology_file):
        self.served.call("PUT", "links", read_topology_file(topology_file))
        for name in self._hosts:
            self.served.await_slots(name, "free")

    def pairs_in_reach(self):
        """Sends a datagram from each node to each other, and gives the pairs for which it came."""
        with ExitStack() as stack:
            probes = {}
            for name, host in self._hosts.items():
                with host.entered():
                    probes[name] = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                probes[name].bind((self.addresses[name], _PROBE_PORT))
                probes[name].setblocking(False)
            for source, probe in probes.items():
                for destination in probes.keys() - {source}:
                    probe.sendto(source.encode(), (self.addresses[destination], _PROBE_PORT))
            pairs = set()

            def all_have_ended():
                for destination, probe in probes.items():
                    pairs.update((source, destination) for source in _waiting_at(probe))
                return len(pairs) + self._dropped_by_hub() == len(probes) * (len(probes) - 1)

            eventually(all_have_ended)
            return pairs

    def traffic(self):
        link_bytes, by_hop = 0, Counter()
        for host in self._hosts.values():
            listing = json.loads(processes.run(host.command("nft", "--json", "list counters")))
            counters = {
                e["counter"]["name"]: e["counter"] for e in listing["nftables"] if "counter" in e
            }
            link_bytes += counters.pop("links")["bytes"]
            by_hop += {int(name.removeprefix("hop")): c["packets"] for name, c in counters.items()}
        forwarded = {name: admin.counters()["forwarded"] for name, admin in self._admins.items()}
        return Traffic(link_bytes, by_hop, Counter(forwarded))

    def _start_node(self, name):
        options = ["--listen", self.addresses[name], "--key-file", self._folder / f"{name}.key"]
        options += ["--memory", "16MiB", "--no-builds"]
        return processes.background(self._hosts[name].command(ISOF, "node", *options))

    def _wire(self):
        cables = [(f"to-{far}", near, f"to-{near}", far) for near, far in self.links]
        cables += [(f"to-{name}", "hub", "hub", name) for name in self._hosts]
        places = self._hosts | {"hub": self.hub}
        # With one segment at most, a batch of datagrams is cut up, and each one is counted.
        _batch(
            self.hub,
            [
                f"link add {one} netns {places[here].name} gso_max_segs 1 type veth "
                f"peer name {other} netns {places[there].name} gso_max_segs 1"
                for one, here, other, there in cables
            ],
        )
        self._route(self.hub, HUB_ADDRESS, self._hosts)
        for name, host in self._hosts.items():
            self._route(host, self.addresses[name], _neighbours(name, self.links))
            # So that it is the hub's refusal, and not a missing route, that keeps nodes apart.
            _batch(host, ["link set hub up", f"route add default via {HUB_ADDRESS} dev hub onlink"])
            processes.run(host.command(needs.tool("nft"), _counting_rules()))

    def _route(self, host, address, neighbours):
        host.set_sysctl("net/ipv4/ip_forward", 0)
        host.set_sysctl("net/ipv4/conf/all/rp_filter", 0)
        commands = [f"address add {address}/32 dev lo"]
        for name in neighbours:
            commands += [
                f"link set to-{name} up",
                f"route add {self.addresses[name]} dev to-{name}",
            ]
        _batch(host, commands)

    def _dropped_by_hub(self):
        """Packets that were for another host."""
        names, values = processes.run(self.hub.command("cat", "/proc/net/snmp")).splitlines()[:2]
        return int(values.split()[names.split().index("InAddrErrors")])


@contextmanager
def wired_pool(folder, topology_file):
    """The calling thread is in the hub's namespace meanwhile."""
    with ExitStack() as stack:
        yield WiredPool(folder, topology_file, stack)


def _neighbours(name, links):
    return [far for link in links if name in link for far in link if far != name]


def _waiting_at(probe):
    while True:
        try:
            yield probe.recv(64).decode()
        except BlockingIOError:
            return


def _batch(host, commands):
    script = "".join(f"{command}\n" for command in commands)
    subprocess.run(["ip", "-netns", host.name, "-batch", "-"], input=script, text=True, check=True)


def _counting_rules():
    on_link = 'add rule ip census arrivals iifname "to-*" ip protocol udp'
    script = [
        "add table ip census",
        "add chain ip census arrivals { type filter hook input priority 0; }",
        "add counter ip census links",
        f"{on_link} counter name links",
        # A node that traces a slow path sends these with low hop limits from the start.
        f"{on_link} {_OPCODE} {Opcode.ROUTED:d} {_INNER_OPCODE} {Opcode.HELLO:d} accept",
    ]
    for hop in range(1, Limit.MAX_HOPS + 1):
        is_on_hop = f"{_OPCODE} {Opcode.ROUTED:d} {_HOP_LIMIT} {Limit.MAX_HOPS + 1 - hop}"
        script += [
            f"add counter ip census hop{hop}",
            f"{on_link} {is_on_hop} counter name hop{hop}",
        ]
    return "; ".join(script)
