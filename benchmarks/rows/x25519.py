"""The built-in native X25519 on a remote node, transfers included, against OpenSSL's."""

import time

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

import isof

from .. import nodes, processes
from ..errors import BenchmarkError
from ..namespaces import Link
from ..results import Figure, Result
from ..rounds import Settings, alternate

COUNT = 8192


def openssl_rate() -> float:
    """One thread derives with one pair of keys over and over, so it pays for no key's set-up."""
    report = processes.run(["openssl", "speed", "-mr", "-elapsed", "-seconds", "1", "ecdhx25519"])
    return float(report.strip().splitlines()[-1].split(":")[3])


class Exchanges:
    """Seeded keys, and the secrets that OpenSSL derives from them."""

    def __init__(self, count: int) -> None:
        random = np.random.default_rng(1)
        self._scalars, self._points = random.integers(256, size=(2, count, 32), dtype=np.uint8)
        self._expected = b"".join(
            X25519PrivateKey.from_private_bytes(bytes(scalar)).exchange(
                X25519PublicKey.from_public_bytes(bytes(point))
            )
            for scalar, point in zip(self._scalars, self._points, strict=True)
        )

    def run_s(self, device: isof.Device, kernel: isof.Kernel) -> float:
        """Time sending the keys, one run and reading the secrets. Then check them."""
        start = time.perf_counter()
        with device.to_device(self._scalars) as sent, device.to_device(self._points) as shared:
            kernel(scalars=sent, points=shared, result=shared)
            result = shared.read()
        seconds = time.perf_counter() - start
        if result.tobytes() != self._expected:
            raise BenchmarkError("x25519 gave a wrong result")
        return seconds


def native(link: Link, settings: Settings) -> list[Result]:
    exchanges = Exchanges(COUNT)
    with nodes.serve(link) as node, node.open() as device:
        kernel = device.load("x25519")
        contenders = {
            "isof": lambda: COUNT / exchanges.run_s(device, kernel),
            "openssl": openssl_rate,
        }
        rates = alternate(contenders, settings.rounds)
    peer = Figure(rates["openssl"], "ops/s", "OpenSSL")
    work = f"{COUNT:,} X25519 operations, one core"
    return [Result(work, Figure(rates["isof"], "ops/s"), "≥", 0.9, peer)]
