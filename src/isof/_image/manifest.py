"""What an image says about its kernel and its payloads."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .._wire.registers import KernelRegister

Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
Dtype = Literal[
    "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float32", "float64"
]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Argument(_Record):
    """One argument of a kernel.

    A buffer's `length` names the scalar that counts its items, of `item_size` elements each.
    """

    name: Name
    kind: Literal["buffer", "scalar"]
    dtype: Dtype
    offset: int = Field(ge=KernelRegister.FIRST_ARGUMENT, lt=4096, multiple_of=4)
    direction: Literal["in", "out", "inout"] = "inout"  # Safe for whatever the kernel does.
    length: Name | None = None
    item_size: int = Field(default=1, ge=1)

    @property
    def words(self) -> int:
        """How many registers it takes."""
        return 2 if self.kind == "buffer" or self.dtype.endswith("64") else 1


class Payload(_Record):
    kind: Literal["native"]
    machine: Name
    size_bytes: int = Field(ge=0)
    sha256: str


class Manifest(_Record):
    name: Name
    arguments: tuple[Argument, ...]
    payloads: tuple[Payload, ...]

    @property
    def register_bytes(self) -> int:
        """Where the last argument ends."""
        return max((arg.offset + 4 * arg.words for arg in self.arguments), default=0)

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        names = [arg.name for arg in self.arguments]
        if len(set(names)) != len(names) or "timeout" in names:
            raise ValueError("argument names must differ, and `timeout` is reserved")
        words = [arg.offset + 4 * word for arg in self.arguments for word in range(arg.words)]
        if len(set(words)) != len(words):
            raise ValueError("two arguments share a register")
        counts = {arg.name for arg in self.arguments if arg.kind == "scalar" and "int" in arg.dtype}
        if any(arg.length and arg.length not in counts for arg in self.arguments):
            raise ValueError("a buffer's length must name an integer scalar")
        return self


class Catalog(_Record):
    """The images installed on a node, which a host loads by their place in this list."""

    version: Literal[1] = 1
    images: tuple[Manifest, ...]
