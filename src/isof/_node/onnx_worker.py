"""Runs one ONNX model for one slot. isof-confine has shut it in, and it imports none of ISOF.

Usage: onnx_worker.py CHANNEL MEMORY MODEL THREADS ARGUMENTS

The first three are descriptors, and the last is the kernel's arguments as JSON. It speaks to the
node as a native kernel's worker does; see cpp/wire/worker_messages.hpp.
"""

import io
import json
import mmap
import os
import socket
import struct
import sys
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

_ORDER = struct.Struct("=III")
_REPORT = struct.Struct("=IIIHHQ")
_RUN, _RUN_ENDED, _FAULT = 3, 3, 5
_FAILED = 3
_MAX_TEXT_BYTES = 2048
_MAX_ORDER_BYTES = _ORDER.size + 4096
_FATAL_ONLY = 4


class Stage:
    """Its buffers are the model's inputs and outputs, in their order.

    One whose length is `count` holds that many tensors. Any other holds a tensor as a .npy file.
    """

    def __init__(self, model: bytes, threads: int, arguments: list[Any], memory: mmap.mmap) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = _FATAL_ONLY
        # Between runs the node needs the processors.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._memory = memoryview(memory)
        self._offsets = {each["name"]: each["offset"] for each in arguments}
        buffers = [each for each in arguments if each["kind"] == "buffer"]
        inputs = self._session.get_inputs()
        pairs = _paired([*inputs, *self._session.get_outputs()], buffers)
        self._inputs, self._outputs = pairs[: len(inputs)], pairs[len(inputs) :]

    def run(self, registers: bytes) -> None:
        count = self._number(registers, "count", "I") if "count" in self._offsets else 1
        if count != 1 and any(
            each["length"] != "count" for _, each in self._inputs + self._outputs
        ):
            raise ValueError("a model whose shapes vary takes one input in a run")
        for item in range(count):
            feed = {
                tensor.name: self._take(tensor, argument, registers, item)
                for tensor, argument in self._inputs
            }
            for pair, array in zip(self._outputs, self._session.run(None, feed), strict=True):
                self._put(*pair, registers, item, array)

    def _take(self, tensor: Any, argument: Any, registers: bytes, item: int) -> Any:
        room = self._room(argument, registers, item)
        if argument["length"] != "count":
            return np.load(io.BytesIO(room))
        return np.frombuffer(room, _dtype(tensor.type)).reshape(tensor.shape)

    def _put(
        self, tensor: Any, argument: Any, registers: bytes, item: int, array: NDArray[Any]
    ) -> None:
        room = self._room(argument, registers, item)
        if argument["length"] != "count":
            file = io.BytesIO()
            np.save(file, array.astype(str) if array.dtype.hasobject else array)
            # If it is cut short, its header tells the host how much room to give next time.
            content = file.getbuffer()[: len(room)]
            room[: len(content)] = content
        elif list(array.shape) != tensor.shape:
            raise ValueError(f"{tensor.name} came out as {list(array.shape)}, not {tensor.shape}")
        else:
            np.frombuffer(room, array.dtype)[:] = array.ravel()

    def _room(self, argument: Any, registers: bytes, item: int) -> memoryview:
        start = self._number(registers, argument["name"], "Q")
        if argument["length"] == "count":
            size = argument["item_size"] * np.dtype(argument["dtype"] or "uint8").itemsize
            start += item * size
        else:
            size = self._number(registers, argument["length"], "I")
        if start + size > len(self._memory):
            raise ValueError(f"{argument['name']} lies outside the slot's memory")
        return self._memory[start : start + size]

    def _number(self, registers: bytes, name: str, code: str) -> int:
        return int(struct.unpack_from(f"={code}", registers, self._offsets[name])[0])


def _paired(tensors: list[Any], buffers: list[Any]) -> list[tuple[Any, Any]]:
    if len(tensors) != len(buffers):
        raise ValueError(f"it has {len(buffers)} buffers for {len(tensors)} inputs and outputs")
    pairs = list(zip(tensors, buffers, strict=True))
    for tensor, buffer in pairs:
        if not buffer["length"]:
            raise ValueError(f"{buffer['name']} has no length")
        if buffer["length"] == "count" and buffer["dtype"] not in (None, _dtype(tensor.type)):
            raise ValueError(f"{buffer['name']} holds {buffer['dtype']}, not a {tensor.type}")
    return pairs


def _dtype(kind: str) -> str:
    name = kind.removeprefix("tensor(").removesuffix(")")
    return {"float": "float32", "double": "float64"}.get(name, name)


def main(channel_fd: str, memory_fd: str, model_fd: str, threads: str, arguments: str) -> None:
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET, 0, int(channel_fd))
    lead = b""
    try:
        model = os.pread(int(model_fd), os.fstat(int(model_fd)).st_size, 0)
        os.close(int(model_fd))
        stage = Stage(model, int(threads), json.loads(arguments), mmap.mmap(int(memory_fd), 0))
        channel.send(b"ready")
        lead = _REPORT.pack(_FAULT, _FAILED, 0, 0, 0, 0)
        while order := channel.recv(_MAX_ORDER_BYTES):
            if _ORDER.unpack_from(order)[0] == _RUN:
                registers = order[_ORDER.size :]
                stage.run(registers)
                channel.send(_REPORT.pack(_RUN_ENDED, 0, 0, 0, 1, 0) + registers)
    except Exception as error:
        channel.send(lead + " ".join(str(error).split()).encode()[-_MAX_TEXT_BYTES:])


if __name__ == "__main__":
    main(*sys.argv[1:])
