"""A step at its kernel: its arguments checked, its constants uploaded, its outputs' sizes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from .._device.arguments import output_layout
from .._device.arrays import Layout, check_fit
from .._device.buffer import Buffer
from .._device.device import Device
from .._device.kernel import Kernel
from .._errors import ArgumentError
from .wiring import Step, Wiring


class Station:
    def __init__(self, wiring: Wiring, step: Step, device: Device, kernel: Kernel) -> None:
        self.step, self.device, self.kernel = step, device, kernel
        self._declared = wiring.declared
        self._arguments = arguments = {argument.name: argument for argument in kernel.arguments}
        with self._naming():
            self._check(wiring)
        self.buffers_in = {a: b for a, b in step.inputs.items() if arguments[a].kind == "buffer"}
        self.numbers_in = {a: b for a, b in step.inputs.items() if a not in self.buffers_in}
        # A kernel may add to what these hold, so they must not hold an earlier item's bytes.
        self.zeroed = [
            name
            for name in step.outputs
            if arguments[name].direction == "inout" and name not in step.inputs
        ]
        self._numbers = {a: v for a, v in step.constants.items() if arguments[a].kind == "scalar"}
        self.constants: dict[str, Buffer] = {}

    def upload_constants(self) -> None:
        for name, value in self.step.constants.items():
            if name not in self._numbers:
                with self._naming():
                    self.constants[name] = self.device.to_device(value)

    def lay_out(self, layouts: dict[str, Layout], item: Mapping[str, object]) -> dict[str, object]:
        """Adds its outputs to an item's `layouts`, and returns the run's scalars."""
        given = {name: layouts[buffer] for name, buffer in self.buffers_in.items()}
        given |= {name: Layout(each.shape, each.dtype) for name, each in self.constants.items()}
        numbers = self._numbers | {name: item[key] for name, key in self.numbers_in.items()}
        signature, outputs = self.kernel._signature, self.step.outputs
        with self._naming():
            forms = {a: self._declared[b] for a, b in outputs.items() if b in self._declared}
            scalars = signature.settle(numbers, forms | given)
            inputs = [(self._arguments[name], layout) for name, layout in given.items()]
            for name, buffer in outputs.items():
                declared = forms.get(name)
                if declared and name in given:
                    check_fit(*declared, *given[name], "input that is changed in place")
                layouts[buffer] = given[name] = (
                    declared
                    or given.get(name)
                    or output_layout(self._arguments[name], scalars, inputs)
                )
            signature.check(scalars, given)
        return scalars

    def _check(self, wiring: Wiring) -> None:
        step, arguments = self.step, self._arguments
        known = f"the arguments of {self.kernel.name} are {', '.join(arguments)}"
        named = [*step.inputs, *step.outputs, *step.constants]
        if unknown := [name for name in named if name not in arguments]:
            raise ArgumentError(f"there is no argument {unknown[0]!r}; {known}")
        lengths = {each.length for each in arguments.values()}
        if missing := [name for name in arguments if name not in named and name not in lengths]:
            raise ArgumentError(f"{missing[0]} is not given; {known}")
        if twice := [name for name in step.constants if named.count(name) > 1]:
            raise ArgumentError(f"{twice[0]} is a constant, so it can't be an input or output too")
        for name, buffer in step.inputs.items():
            if arguments[name].kind == "scalar" and buffer in wiring.writers:
                raise ArgumentError(f"{name} is a number, and {buffer!r} is a step's output")
            if arguments[name].kind == "buffer" and arguments[name].direction == "out":
                raise ArgumentError(f"the kernel only writes {name}, so it is not an input")
        for name, buffer in step.outputs.items():
            argument = arguments[name]
            if argument.kind == "scalar" or argument.direction == "in":
                raise ArgumentError(f"the kernel doesn't write {name}, so it is not an output")
            if not (argument.length or name in step.inputs or buffer in self._declared):
                raise ArgumentError(
                    f"the image gives no length for {name}, so its shape and dtype must be declared"
                )

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except ArgumentError as error:
            raise ArgumentError(f"step {self.step.name}: {error}") from None
