"""Works out the test vectors' results from their inputs.

After a change to the protocol, run this file to write them to the vectors file anew.
"""

import configparser
import re

from second_framing import FROM_NODE, TO_NODE, Session, derive, handshake_frame
from specification import BODIES, DOCS, RECORDS

PATH = DOCS / "protocol-vectors.ini"
VECTORS = configparser.ConfigParser()
VECTORS.optionxform = str
VECTORS.read_string(PATH.read_text())


def of_kind(*kinds):
    return [title for title in VECTORS.sections() if title.split()[0] in kinds]


def fields(vector, record):
    pairs = ((*key.partition("."), value) for key, value in vector.items())
    return {name: int(value, 16) for owner, _, name, value in pairs if owner == record}


def octets(vector, key):
    return bytes.fromhex(vector.get(key, ""))


def session(name):
    vector = VECTORS[f"session {name}"]
    handshake = fields(vector, "Connect"), fields(vector, "Accept")
    return Session(octets(vector, "credential"), int(vector["node"], 16), *handshake)


def results(title):
    kind, name = title.split()
    vector = VECTORS[title]
    if kind in ("key", "grant"):
        record = "KeyContext" if kind == "key" else "GrantContext"
        context = RECORDS[record].pack(**fields(vector, record))
        return {"context": context, "key": derive(octets(vector, "parent"), context)}
    if kind == "session":
        return _session_results(session(name))
    bth = fields(vector, "Bth")
    body = fields(vector, BODIES[bth["opcode"]])
    if kind == "handshake":
        route = fields(vector, "Route")
        frame = handshake_frame(
            bth["opcode"], body, RECORDS["Route"].pack(**route) if route else b""
        )
        frame = frame.ljust(int(vector["length"], 16), b"\0")
    else:
        direction, number = int(vector["direction"], 16), int(vector["number"], 16)
        sender = session(vector["session"])
        frame = sender.frame(direction, number, bth, body, octets(vector, "payload"))
    routing = fields(vector, "RoutingHeader")
    return {"frame": (RECORDS["RoutingHeader"].pack(**routing) if routing else b"") + frame}


def _session_results(settled):
    return {
        "connect": settled.connect_frame(),
        "accept": settled.accept_frame(),
        "crc_seed_to_node": settled.crc_seed(TO_NODE),
        "crc_seed_from_node": settled.crc_seed(FROM_NODE),
        "memory_r_key": settled.r_key("MEMORY"),
    }


def _rewrite():
    parts = re.split(r"(?m)^(?=\[)", PATH.read_text())
    for index, title in enumerate(VECTORS.sections(), 1):
        for key, value in results(title).items():
            parts[index] = re.sub(rf"(?m)^{key} =.*", f"{key} = {value.hex()}", parts[index])
    PATH.write_text("".join(parts))


if __name__ == "__main__":
    _rewrite()
