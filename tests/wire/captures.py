"""Writes datagrams to a capture file as a network would have carried them, and runs tshark."""

import os
import struct
import subprocess
from collections import defaultdict
from xml.etree import ElementTree

from harness import needs

_MACS = (bytes.fromhex("020000000001"), bytes.fromhex("020000000002"))
_ADDRESSES = (bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2]))
_HOST_PORT = 50000


def _ethernet(packet, ether_type, payload):
    to, source = _MACS[packet.to_node], _MACS[not packet.to_node]
    return (to + source + ether_type.to_bytes(2) + payload).ljust(60, b"\0")


def on_ethernet(packet):
    return _ethernet(packet, 0x88B5, len(packet.data).to_bytes(2) + packet.data)


def in_udp(packet, node_port=14791):
    order = 1 if packet.to_node else -1
    udp = struct.pack(">4H", *(_HOST_PORT, node_port)[::order], 8 + len(packet.data), 0)
    ip = struct.pack(">BxH4xBB2x4s4s", 0x45, 28 + len(packet.data), 64, 17, *_ADDRESSES[::order])
    return _ethernet(packet, 0x0800, ip + udp + packet.data)


def write_pcap(path, frames, kept_bytes=1 << 18):
    with path.open("wb") as file:
        file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, kept_bytes, 1))
        for index, frame in enumerate(frames):
            kept = frame[:kept_bytes]
            file.write(struct.pack("<4I", 0, index, len(kept), len(frame)) + kept)


def tshark(pcap, *options):
    # A home of its own keeps out the user's plugins, which may include this dissector.
    environment = {"PATH": os.environ["PATH"], "HOME": str(pcap.parent)}
    command = [needs.tool("tshark"), "-n", "-r", pcap, *options]
    outcome = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert outcome.returncode == 0 and "Lua" not in outcome.stderr, outcome.stderr
    return outcome.stdout


class Dissection:
    """One packet's fields by name. A field may occur several times."""

    def __init__(self, element):
        self._shown = defaultdict(list)
        for field in element.iter():
            self._shown[field.get("name") or ""].append(field.get("show"))
        self.names = set(self._shown)

    def numbers(self, name):
        return [_number(text) for text in self._shown[name]]

    def number(self, name):
        [number] = self.numbers(name)
        return number

    def octets(self, name):
        return b"".join(bytes.fromhex(text.replace(":", "")) for text in self._shown[name])

    def complaints(self):
        return self.names & {"_ws.lua.error", "_ws.malformed", "isof.malformed"}


def _number(text):
    if ":" in text:
        return int(text.replace(":", ""), 16)
    # From Wireshark 4.2 on, flags are words.
    return int({"True": "1", "False": "0"}.get(text, text), 0)


def dissect(pcap, *options):
    packets = ElementTree.fromstring(tshark(pcap, "-T", "pdml", *options))
    return [Dissection(packet) for packet in packets.iter("packet")]
