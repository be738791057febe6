"""`isof bench`: measure the link to a device, and report it as perftest does."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from isof import OutOfMemoryError
from isof._cli.options import (
    DeviceChoice,
    JsonOption,
    KeyFileOption,
    LeaseOption,
    NodeOption,
    PathOption,
    PlainOption,
    PoolOption,
    ProtocolOption,
    describe_device,
    describe_path,
    size_option,
)
from isof._cli.output import print_json, print_line, print_table
from isof._cli.signals import blocked
from isof._sizes import format_size
from isof._terminal import progress

if TYPE_CHECKING:
    from isof._cli.measure import Bandwidth, Latency

_DEFAULT_SIZES = [1 << shift for shift in range(8, 27, 2)]
_LATENCY_COLUMNS = {
    "t_min[usec]": "min_us",
    "t_max[usec]": "max_us",
    "t_typical[usec]": "median_us",
    "t_avg[usec]": "mean_us",
    "t_stdev[usec]": "stdev_us",
    "99%[usec]": "p99_us",
    "99.9%[usec]": "p99_9_us",
}


def bench(
    sizes: Annotated[
        list[int] | None,
        typer.Option(
            "--size",
            metavar="SIZE",
            parser=size_option,
            help="A transfer size for bandwidth; repeat it for more. Default: 256B to 64MiB.",
        ),
    ] = None,
    iterations: Annotated[
        int, typer.Option(metavar="N", min=1, help="Samples for each latency.")
    ] = 1000,
    seconds: Annotated[
        float, typer.Option(metavar="S", min=0, help="Time for each bandwidth figure.")
    ] = 0.2,
    pool: PoolOption = None,
    lease: LeaseOption = None,
    node: NodeOption = None,
    key_file: KeyFileOption = None,
    plain: PlainOption = False,
    protocol: ProtocolOption = None,
    path: PathOption = "network",
    as_json: JsonOption = False,
) -> None:
    """Measure latency and bandwidth to a device.

    The figures are those of the Python API. All data is read back and compared.
    """
    with blocked():  # NumPy would lose a signal that came during its import.
        from isof._cli.measure import measure_bandwidth, measure_latencies

    with DeviceChoice(node, key_file, plain, protocol, path, pool, lease).open() as device:
        sizes = sizes or [size for size in _DEFAULT_SIZES if size <= device.memory_bytes]
        if max(sizes) > device.memory_bytes:
            raise OutOfMemoryError(
                f"--size {format_size(max(sizes))} is more than the "
                f"{format_size(device.memory_bytes)} of memory on node {device.node}"
            )
        with progress("measuring latency"):
            latencies = measure_latencies(device, iterations)
        bandwidths = []
        with progress("measuring bandwidth", len(sizes)) as advance:
            for size_bytes in sizes:
                bandwidths += measure_bandwidth(device, size_bytes, seconds)
                advance(1)
        where = describe_device(device)
        counters = device.counters()

    if as_json:
        print_json(
            {
                "device": where,
                "latency": [asdict(row) for row in latencies],
                "bandwidth": [asdict(row) for row in bandwidths],
                "counters": counters,
            }
        )
        return
    print_line(
        f"{device.kind} node {device.node} at {device.address}: {describe_path(device)}, "
        f"{'sealed' if device.sealed else 'plain'}, MTU {device.mtu}"
    )
    _print_latencies(latencies)
    for operation in ("write", "read"):
        _print_bandwidths(operation, [row for row in bandwidths if row.operation == operation])
    print_line()
    print_line("Connection")
    print_table(("counter", "value"), counters.items(), numeric=True)
    print_line()
    print_line("All data verified. 1 MB is 10^6 bytes.")


def _print_latencies(rows: "list[Latency]") -> None:
    print_line()
    print_line("Latency (round trip)")
    print_table(
        ("operation", "#bytes", "#iterations", *_LATENCY_COLUMNS),
        (
            (
                row.operation,
                row.size_bytes,
                row.iterations,
                *(f"{getattr(row, field):.2f}" for field in _LATENCY_COLUMNS.values()),
            )
            for row in rows
        ),
        numeric=True,
    )


def _print_bandwidths(operation: str, rows: "list[Bandwidth]") -> None:
    print_line()
    print_line(f"{operation.capitalize()} bandwidth")
    print_table(
        ("#bytes", "#iterations", "BW peak[MB/sec]", "BW average[MB/sec]", "MsgRate[Mpps]"),
        (
            (
                row.size_bytes,
                row.iterations,
                f"{row.peak_bytes_per_second / 1e6:.2f}",
                f"{row.mean_bytes_per_second / 1e6:.2f}",
                f"{row.mean_bytes_per_second / row.size_bytes / 1e6:.6f}",
            )
            for row in rows
        ),
        numeric=True,
    )
