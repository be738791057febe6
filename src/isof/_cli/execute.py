"""Carry out a run's plan, streaming the files so that their size doesn't cost host memory."""

import time
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from isof import Buffer, Device, IsofError, Kernel, OutOfMemoryError
from isof._cli.output import print_log
from isof._cli.plan import BufferPlan, Plan
from isof._destination import replacing
from isof._sizes import format_size
from isof._terminal import Advance, progress

# Large enough to hide the round trip between pieces, small enough for a smooth progress bar.
_PIECE_BYTES = 16 << 20


def execute(
    device: Device, kernel: Kernel, plan: Plan, timeout_s: float | None, waveform: Path | None
) -> float:
    """Send the inputs, run the kernel and save the outputs. Return the run's seconds."""
    _check_fit(device, plan)
    buffers = {each.name: device.allocate((each.size,), each.dtype) for each in plan.buffers}
    for each in plan.buffers:
        if each.contents is not None:
            with progress(f"sending {each.file.path}", each.size) as advance:
                _send(each.contents, buffers[each.name], advance)

    arguments: dict[str, Any] = {**buffers, **plan.scalars}
    try:
        with (
            kernel.waveform(waveform) if waveform else nullcontext(),
            progress(f"running {kernel.name}"),
        ):
            started = time.perf_counter()
            kernel(**arguments, timeout=timeout_s)
            seconds = time.perf_counter() - started
    finally:
        with suppress(IsofError):
            print_log(kernel.output())

    # No output is renamed into place until all of them have been read.
    with ExitStack() as outputs:
        for each in plan.buffers:
            if each.is_output:
                stream = outputs.enter_context(replacing(each.file.path))
                with progress(f"saving {each.file.path}", each.size) as advance:
                    _save(buffers[each.name], each, stream, advance)
    return seconds


def _check_fit(device: Device, plan: Plan) -> None:
    if sum(each.size_bytes for each in plan.buffers) > device.memory_bytes:
        needs = " and ".join(f"{format_size(b.size_bytes)} for {b.file.path}" for b in plan.buffers)
        raise OutOfMemoryError(
            f"the run needs {needs}, but node {device.node} has {format_size(device.memory_bytes)} "
            "of memory; split the input, or use a larger node (isof node --memory SIZE)"
        )


def _send(array: NDArray[Any], buffer: Buffer, advance: Advance) -> None:
    # The iterator copies a piece only if it has to reorder it or swap its bytes.
    pieces: Any = np.nditer(
        array,
        flags=["buffered", "external_loop", "zerosize_ok"],
        op_dtypes=[buffer.dtype],
        order="C",
        buffersize=_PIECE_BYTES // buffer.dtype.itemsize,
    )
    start = 0
    while start < buffer.size:
        piece = next(pieces)[: buffer.size - start]
        buffer[start : start + piece.size].write(piece)
        start += piece.size
        advance(piece.size)


def _save(buffer: Buffer, output: BufferPlan, stream: BinaryIO, advance: Advance) -> None:
    if not output.file.raw:
        header = {"descr": output.dtype.str, "fortran_order": False, "shape": output.shape}
        npy.write_array_header_1_0(stream, header)
    scratch = np.empty(_PIECE_BYTES // output.dtype.itemsize, output.dtype)
    for start in range(0, buffer.size, scratch.size):
        piece = scratch[: buffer.size - start]
        buffer[start : start + piece.size].read(out=piece)
        stream.write(piece.data)
        advance(piece.size)
    stream.flush()  # A full disk must show before any other output is renamed.
