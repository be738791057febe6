"""A host from the protocol pages alone, for a link that loses nothing.

It repeats only its first and last frames, which a node may drop while it changes sockets.
"""

import itertools
import json
import secrets
import select
import struct
from collections import namedtuple

from harness.proxy import socket_to
from harness.waiting import PATIENCE_S
from second_framing import BTH, FROM_NODE, LIMIT, OPCODE, TO_NODE, Session, body_of, handshake_frame
from specification import CODES, RECORDS

Answer = namedtuple("Answer", "bth fields payload")

_SEQUENCE_SPACE = 1 << 24
_DATAGRAM_BYTES = 1472
_RETRY_S = 0.1


class SecondHost:
    def __init__(self, address, key_file, mode, protocol):
        self._socket = socket_to(address)
        self._socket.settimeout(PATIENCE_S)
        self._numbers = itertools.count()
        self._unclaimed = []
        self._event_seen = 0
        # So that all three sequences wrap in the first few operations.
        self._write_psn = self._read_psn = self._msn = _SEQUENCE_SPACE - 3
        self._is_idma = protocol == "IDMA"
        hello = handshake_frame(OPCODE["HELLO"], {"nonce": secrets.randbits(128)})
        info = self._exchange(hello.ljust(_DATAGRAM_BYTES, b"\0"))
        facts = body_of(info)
        connect = {
            "nonce": secrets.randbits(128),
            "version": LIMIT["VERSION"],
            "credential": CODES["Credential"]["NODE_KEY"],
            "mode": CODES["Mode"][mode],
            "slot": LIMIT["ANY_SLOT"],
            "boot": facts["boot"],
            "counter": facts["counter"],
            "protocol": CODES["Protocol"][protocol],
            "connection": secrets.randbits(24),
            "first_sequence": self._msn,
            "payload_bytes": (len(info) - 64) // 64 * 64,
        }
        key = bytes.fromhex(json.loads(key_file.read_text())["key"])
        self.session = Session(key, facts["node"], connect)
        accept = self._exchange(self.session.connect_frame())
        self.session.accept = body_of(accept)
        assert accept == self.session.accept_frame()
        self.payload_bytes = self.session.accept["payload_bytes"]
        empty = {"msn": self._msn, "replied": self._msn}
        self._insist("COMMAND", empty, psn=self._write_psn, answer="REPLY")
        self._msn += 1

    def send(self, opcode, fields, payload=b"", **bth):
        bth["opcode"] = OPCODE[opcode]
        self._socket.send(self.session.frame(TO_NODE, next(self._numbers), bth, fields, payload))

    def receive(self, opcode, is_wanted=lambda answer: True):
        for index in range(1000):
            if index == len(self._unclaimed):
                frame = self._socket.recv(1 << 16)
                payload = self.session.open(FROM_NODE, frame)
                self._unclaimed.append(Answer(BTH.unpack(frame), body_of(frame), payload))
            answer = self._unclaimed[index]
            if answer.bth["opcode"] == OPCODE[opcode] and is_wanted(answer):
                return self._unclaimed.pop(index)
        raise AssertionError(f"no such {opcode} came")

    def reth(self, address, length, region="MEMORY"):
        r_key = int.from_bytes(self.session.r_key(region))
        return {"address": address, "r_key": r_key, "length": length}

    def next_write_psn(self):
        psn, self._write_psn = self._write_psn, (self._write_psn + 1) % _SEQUENCE_SPACE
        return psn

    def write(self, address, data):
        for at in range(0, len(data), self.payload_bytes):
            piece, psn = data[at : at + self.payload_bytes], self.next_write_psn()
            self.send("WRITE", self.reth(address + at, len(piece)), piece, psn=psn, reply_wanted=1)
            ack = self.receive("ACK")
            expected = (psn, b"\0\0\0\1") if self._is_idma else (self._write_psn, b"")
            assert (ack.bth["psn"], ack.payload) == expected

    def read(self, address, length, region="MEMORY"):
        most_bytes = self.payload_bytes * (1 if self._is_idma else LIMIT["MAX_READ_PACKETS"])
        data = b""
        while len(data) < length:
            if len(data) % most_bytes == 0:
                asked = self.reth(address + len(data), min(length - len(data), most_bytes), region)
                self.send("READ", asked, psn=self._read_psn, reply_wanted=1)
            bth, fields, payload = self.receive("READ_RESPONSE")
            assert (bth["psn"], fields["address"]) == (self._read_psn, address + len(data))
            self._read_psn = (self._read_psn + 1) % _SEQUENCE_SPACE
            data += payload
        return data

    def submit(self, *steps, reply_wanted=1, **flags):
        """A step is a register to read, or a register and the value to write. Returns the MSN."""
        msn, self._msn = self._msn, (self._msn + 1) % _SEQUENCE_SPACE
        fields = {"msn": msn, "replied": msn, "event_seen": self._event_seen} | flags
        payload = b"".join(map(_packed_step, steps))
        self.send("COMMAND", fields, payload, psn=self._write_psn, reply_wanted=reply_wanted)
        return msn

    def outcome(self, msn):
        pending = CODES["Syndrome"]["PENDING"]
        return self.receive(
            "REPLY", lambda it: it.fields["msn"] == msn and it.fields["syndrome"] != pending
        )

    def command(self, *steps, **flags):
        """The values that the steps read."""
        reply = self.outcome(self.submit(*steps, **flags))
        assert reply.fields["syndrome"] == CODES["Syndrome"]["OK"]
        return [word for (word,) in struct.iter_unpack(">I", reply.payload)]

    def await_run(self, number):
        counters = RECORDS["EventCounters"]
        event = self.receive(
            "EVENT", lambda it: counters.unpack(it.payload)["runs_ended"] == number
        )
        self._event_seen = event.fields["sequence"]
        assert event.fields["run_fault"] == CODES["Fault"]["NONE"]

    def close(self):
        with self._socket:
            self._insist("CLOSE", {"syndrome": CODES["Syndrome"]["CLOSED"]}, answer="CLOSE")

    def _insist(self, opcode, fields, *, answer, **bth):
        for _ in range(int(PATIENCE_S / _RETRY_S)):
            self.send(opcode, fields, reply_wanted=1, **bth)
            if select.select([self._socket], [], [], _RETRY_S)[0]:
                break
        self.receive(answer)

    def _exchange(self, frame):
        self._socket.send(frame)
        return self._socket.recv(1 << 16)


def _packed_step(step):
    kinds = CODES["StepKind"]
    if isinstance(step, int):
        return RECORDS["Step"].pack(kind=kinds["READ"], offset=step)
    return RECORDS["Step"].pack(kind=kinds["WRITE"], offset=step[0], value=step[1])
