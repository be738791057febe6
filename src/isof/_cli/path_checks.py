"""Check the path to a node step by step, up to the first step that fails."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import isof
from isof._cli.findings import Finding, judge
from isof._cli.measure import measure_bandwidth, measure_register_read, verify_add_one
from isof._cli.options import DeviceChoice, describe_path
from isof._wire.codes import Limit

_ETHERNET_MTU = 1500
_SLOW_ROUND_TRIP_US = 1000
_TRANSFER_BYTES = 1 << 20
_TOLERABLE_RETRANSMITS = 0.01
_MATCH_RELEASES = "install the same ISOF release on the node and on this host"
_COPY_KEY = "give --key-file a copy, with mode 0600, of the file that the node was started with"
_CHECK_POOL = "check the access file in --pool or ISOF_POOL, and what `isof devices` shows"
_CHECK_NODE = "check the node's own output, then run `isof doctor` again"


class _FailedError(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@contextmanager
def _step(check: str, next_step: str) -> Iterator[None]:
    try:
        yield
    except isof.BusyError as error:
        busy = Finding("free slot", "fail", str(error), "wait until `isof devices` shows one free")
        raise _FailedError(busy) from error
    except isof.ProtocolError as error:
        raise _FailedError(Finding("version", "fail", str(error), _MATCH_RELEASES)) from error
    except (isof.AuthenticationError, isof.KeyFileError) as error:
        raise _FailedError(Finding("key", "fail", str(error), _COPY_KEY)) from error
    except isof.IsofError as error:
        raise _FailedError(Finding(check, "fail", str(error), next_step)) from error


def check_path(choice: DeviceChoice) -> Iterator[Finding]:
    try:
        address = choice.direct_address
        yield from _check_pool(choice) if address is None else _check_node(address, choice)
    except _FailedError as failure:
        yield failure.finding


def _check_pool(choice: DeviceChoice) -> Iterator[Finding]:
    with ExitStack() as stack:
        try:
            device = stack.enter_context(choice.open())
        except isof.IsofError as error:
            raise _FailedError(Finding("lease", "fail", str(error), _CHECK_POOL)) from error
        yield from _check_discovery(device.address)
        yield from _check_device(device)


def _check_node(address: str, choice: DeviceChoice) -> Iterator[Finding]:
    yield from _check_discovery(address)
    if choice.key_file is None:
        yield Finding("key", "warn", "not checked", "add --key-file FILE for the other checks")
        return
    if choice.plain:
        with _step("plain mode", "start the node with --plain, or leave --plain out here"):
            if not isof.discover(address).plain_allowed:
                raise isof.IsofError("the node allows only sealed traffic")
    with ExitStack() as stack:
        with _step("path", "leave --path and --protocol out, to use what suits the address"):
            device = stack.enter_context(choice.open())
        yield from _check_device(device)


def _check_discovery(address: str) -> Iterator[Finding]:
    advice = (
        "check the address, this user's rights, and that `isof node --ethernet` is on that segment"
        if "/" in address
        else "check the address, that `isof node` listens on it, and that UDP passes both ways"
    )
    with _step("reachable", advice):
        info = isof.discover(address)
    yield Finding(
        "reachable",
        "ok",
        f"{info.kind} node {info.node} at {info.address}, "
        f"{info.free_slots} of {info.slots} slots free",
    )
    # A newer node may still speak this version, which opening the device will show.
    if info.version < Limit.VERSION:
        detail = f"the node speaks protocol {info.version}, and this host {Limit.VERSION}"
        raise _FailedError(Finding("version", "fail", detail, _MATCH_RELEASES))
    yield Finding("version", "ok", f"protocol {info.version}")


def _check_device(device: isof.Device) -> Iterator[Finding]:
    yield Finding("key", "ok", f"accepted; traffic is {'sealed' if device.sealed else 'plain'}")
    yield Finding("path", "ok", describe_path(device))
    yield judge(
        "MTU",
        device.mtu > _ETHERNET_MTU - 4,  # Frames are whole words, which may leave bytes unused.
        f"{device.mtu} bytes",
        "this is below Ethernet's 1500: look for a tunnel or a small MTU on the path (tracepath)",
    )

    with _step("image load", _CHECK_NODE):
        kernel = device.load("add_one")
    with _step("round trip", _CHECK_NODE):
        latency = measure_register_read(device, iterations=100)
    yield judge(
        "round trip",
        latency.median_us < _SLOW_ROUND_TRIP_US,
        f"median {latency.median_us:.0f} us, slowest {latency.max_us:.0f} us",
        "each blocking call waits this long: queue work with the async calls, or use a closer node",
    )

    with _step("transfer", "look for a link that drops large packets, and lower the MTU to suit"):
        transfer = _check_transfer(device)
    yield transfer

    with _step("kernel", _CHECK_NODE):
        verify_add_one(device, kernel)
    yield Finding("kernel", "ok", "add_one gave the right result")


def _check_transfer(device: isof.Device) -> Finding:
    before = device.counters()
    measure_bandwidth(device, min(_TRANSFER_BYTES, device.memory_bytes), seconds=0, depth=4)
    after = device.counters()
    sent, resent = (after[name] - before[name] for name in ("packets_sent", "retransmits"))
    return judge(
        "transfer",
        resent <= _TOLERABLE_RETRANSMITS * sent,
        f"written and read back intact; {resent} of {sent} packets retransmitted",
        "look for drops with `ip -s link`, and run `isof doctor` on the node's host too",
    )
