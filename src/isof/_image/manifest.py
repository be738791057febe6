"""What an image says about its kernels and its payloads."""

import re
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .._wire.codes import Limit
from .._wire.registers import KernelRegister

MAX_KERNELS = 64

Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Dtype = Literal[
    "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float32", "float64"
]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Argument(_Record):
    """One argument of a kernel.

    A buffer's `length` names the scalar that counts its items, of `item_size` elements each. With
    no `dtype` it takes any buffer, and its elements are bytes.
    """

    name: Name
    kind: Literal["buffer", "scalar"]
    dtype: Dtype | None
    offset: int = Field(ge=KernelRegister.FIRST_ARGUMENT, le=4088, multiple_of=4)
    direction: Literal["in", "out", "inout"] = "inout"  # Safe for whatever the kernel does.
    length: Name | None = None
    item_size: int = Field(default=1, ge=1, le=1 << 28)

    @property
    def element_bytes(self) -> int:
        return int(self.dtype.lstrip("uintfloa")) // 8 if self.dtype else 1

    @property
    def words(self) -> int:
        """How many registers it takes."""
        return 2 if self.kind == "buffer" or self.element_bytes == 8 else 1

    @model_validator(mode="after")
    def _check_scalar(self) -> Self:
        if self.kind == "scalar" and (self.dtype is None or self.length):
            raise ValueError(f"the scalar {self.name} needs a type, and can have no length")
        return self


class Interface(_Record):
    """How one kernel is called. `base` is where its registers begin in a bitstream.

    It reaches only the memory that `address_bits` can name: its narrowest master's. A streaming
    kernel tells the messages of that many `rules` apart.
    """

    name: Name
    arguments: tuple[Argument, ...]
    base: int = Field(default=0, ge=0, lt=1 << 32, multiple_of=4)
    address_bits: int = Field(default=64, ge=1, le=64)
    rules: int = Field(default=0, ge=0, le=Limit.MAX_RULES)

    @property
    def register_bytes(self) -> int:
        """Where the last argument ends."""
        return max((arg.offset + 4 * arg.words for arg in self.arguments), default=0)

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        names = [arg.name for arg in self.arguments]
        if len(set(names)) != len(names) or "timeout" in names:
            raise ValueError("argument names must differ, and `timeout` is reserved")
        owners: dict[int, str] = {}
        for arg in self.arguments:
            for offset in range(arg.offset, arg.offset + 4 * arg.words, 4):
                if (owner := owners.setdefault(offset, arg.name)) != arg.name:
                    raise ValueError(f"{owner} and {arg.name} share the register at {offset:#x}")
        counts = {a.name for a in self.arguments if a.kind == "scalar" and "int" in (a.dtype or "")}
        for arg in self.arguments:
            if arg.length and arg.length not in counts:
                raise ValueError(f"the length of {arg.name} must name an integer scalar")
        return self


class Payload(_Record):
    """One form of an image's kernels.

    `native` is a shared library with the ABI of isof/kernel.h, and `model` one with that of
    isof/model.h; each is for one `kernel` and one `machine`. `rtl` is a kernel's sources, for
    synthesis. A `bitstream` holds every kernel, for one `part`. A partial one may name a `region`.
    A `runtime` is empty, and stands for a program of the node's own, such as its OpenCL worker.
    `onnx` is a model for ONNX Runtime, on as many `threads` as its resources say.
    """

    kind: Literal["native", "model", "rtl", "bitstream", "runtime", "onnx"]
    node_kind: Literal["software", "card", "gateware"]
    kernel: Name | None = None
    machine: Name | None = None
    part: Word | None = None
    is_partial: bool = False
    region: Word | None = None
    resources: dict[Word, Annotated[int, Field(ge=0)]] = {}  # Such as luts and flip_flops.
    size_bytes: int = Field(ge=0)
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        is_code = self.kind in ("native", "model")
        needed = ["part"] if self.kind == "bitstream" else ["kernel", *["machine"] * is_code]
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f"a {self.kind} payload needs a {missing[0]}")
        return self

    def is_for_part(self, part: str) -> bool:
        """Tools write one part with and without its prefix, package and speed grade."""
        short, long = sorted(map(_bare_part, (self.part or "", part)), key=len)
        if not short or not long.startswith(short):
            return False
        is_cut_in_a_number = short[-1].isdigit() and long[len(short) :][:1].isdigit()
        return not is_cut_in_a_number


def _bare_part(part: str) -> str:
    """Without the prefix. Only a dash between digits stays, since it ends a number."""
    return re.sub(r"(?<!\d)-|-(?!\d)", "", part.lower().removeprefix("xc"))


class Manifest(_Record):
    name: Name
    kernels: tuple[Interface, ...] = Field(min_length=1, max_length=MAX_KERNELS)
    memory_bytes: int = Field(default=0, ge=0)  # The least that a slot must have.
    payloads: tuple[Payload, ...] = Field(max_length=1024)

    @model_validator(mode="after")
    def _check_kernels(self) -> Self:
        names = [kernel.name for kernel in self.kernels]
        if len(set(names)) != len(names):
            raise ValueError("kernel names must differ")
        if any(payload.kernel not in (None, *names) for payload in self.payloads):
            raise ValueError("a payload is for a kernel that the image lacks")
        return self


class Catalog(_Record):
    """The images installed on a node, which a host loads by their place in this list."""

    version: Literal[1] = 1
    images: tuple[Manifest, ...]
