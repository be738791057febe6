"""Keys and frames from docs/protocol.md alone, with none of the product's code."""

from dataclasses import dataclass

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from specification import BODIES, CODES, RECORDS

BTH = RECORDS["Bth"]
OPCODE, PURPOSE, LIMIT = CODES["Opcode"], CODES["Purpose"], CODES["Limit"]
TO_NODE, FROM_NODE = CODES["Direction"]["TO_NODE"], CODES["Direction"]["FROM_NODE"]
HEADER_BYTES = 36


def cmac(key, message):
    mac = CMAC(AES(key))
    mac.update(message)
    return mac.finalize()


def derive(parent, context):
    return cmac(parent, b"\0\0\0\1ISOF\0" + context + b"\0\0\0\x80")


def crc32c(seed, data):
    register = seed
    for byte in data:
        register ^= byte
        for _ in range(8):
            register = register >> 1 ^ (0x82F63B78 if register & 1 else 0)
    return register ^ 0xFFFFFFFF


def body_of(frame):
    return RECORDS[BODIES[frame[0]]].unpack(frame[BTH.size_bytes :])


def handshake_frame(opcode, body, trailer=b""):
    bth = BTH.pack(opcode=opcode, partition=LIMIT["DEFAULT_PARTITION"])
    return bth + RECORDS[BODIES[opcode]].pack(**body) + trailer


@dataclass
class Session:
    credential: bytes
    node: int
    connect: dict
    accept: dict | None = None

    def key(self, purpose, direction, generation=0):
        lease = self.connect if purpose == "HANDSHAKE" else self.accept
        asked = ("version", "mode", "protocol", "credential", "boot", "counter", "nonce")
        context = RECORDS["KeyContext"].pack(
            purpose=PURPOSE[purpose],
            direction=direction,
            generation=generation,
            node=self.node,
            **{name: lease.get(name, 0) for name in ("slot", "epoch")},
            **{name: self.connect.get(name, 0) for name in asked},
        )
        return derive(self.credential, context)

    def connect_frame(self):
        mac = cmac(self.key("HANDSHAKE", TO_NODE), RECORDS["Connect"].pack(**self.connect))
        return handshake_frame(OPCODE["CONNECT"], self.connect, mac)

    def accept_frame(self):
        both = RECORDS["Connect"].pack(**self.connect) + RECORDS["Accept"].pack(**self.accept)
        mac = cmac(self.key("HANDSHAKE", FROM_NODE), both)
        return handshake_frame(OPCODE["ACCEPT"], self.accept, mac)

    def crc_seed(self, direction):
        return self.key("CHECKS", direction)[:4]

    def r_key(self, region):
        return self.key("CHECKS", TO_NODE)[4:7] + bytes([CODES["Region"][region]])

    def frame(self, direction, number, bth, extension, payload=b""):
        pad = -len(payload) % 4
        is_sealed = bth.get("sealed") or self.connect["mode"] == CODES["Mode"]["SEALED"]
        settled = {
            "partition": LIMIT["DEFAULT_PARTITION"],
            "connection": (self.accept if direction == TO_NODE else self.connect)["connection"],
            "pad": pad,
            "sealed": int(is_sealed),
            "key_phase": number // LIMIT["PACKETS_PER_KEY"] % 2,
            "idma": int(self.connect["protocol"] == CODES["Protocol"]["IDMA"]),
        }
        header = BTH.pack(**bth | settled) + RECORDS[BODIES[bth["opcode"]]].pack(**extension)
        header += number.to_bytes(8)
        padded = payload + bytes(pad)
        if is_sealed:
            cipher = self._cipher(direction, number)
            return header + cipher.encrypt(number.to_bytes(12), padded, header)
        return header + padded + self._crc(direction, header + padded)

    def open(self, direction, frame):
        """The payload. It raises unless the frame is authentic."""
        header, rest = frame[:HEADER_BYTES], frame[HEADER_BYTES:]
        bth, number = BTH.unpack(header), int.from_bytes(header[-8:])
        if bth["sealed"]:
            padded = self._cipher(direction, number).decrypt(number.to_bytes(12), rest, header)
        else:
            assert self.connect["mode"] == CODES["Mode"]["PLAIN"]
            assert rest[-4:] == self._crc(direction, frame[:-4])
            padded = rest[:-4]
        return padded[: len(padded) - bth["pad"]]

    def _cipher(self, direction, number):
        return AESGCM(self.key("TRAFFIC", direction, number // LIMIT["PACKETS_PER_KEY"]))

    def _crc(self, direction, covered):
        return crc32c(int.from_bytes(self.crc_seed(direction)), covered).to_bytes(4)
