"""`isof gateware build`: make a board's bitstream, or Verilog for a vendor's flow."""

import re
from dataclasses import asdict, replace
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isof._cli.options import AllowPlainOption, JsonOption, SlotMemoryOption, refuse_given
from isof._cli.output import print_json, print_line, print_table
from isof._errors import ArgumentError
from isof._sizes import format_size
from isof._terminal import progress

if TYPE_CHECKING:
    from isof.gateware._board.boards import Board
    from isof.gateware._board.build import Built
    from isof.gateware._shell.ports import Shape


def build(
    *,
    board_name: Annotated[
        str | None,
        typer.Option("--board", metavar="BOARD", help="ecpix5, ecpix5-45f or colorlight-i9."),
    ] = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="A folder that only you can open.")
    ],
    kernel: Annotated[
        Path | None, typer.Option(metavar="IMAGE", help="An RTL image. Default: add_one.")
    ] = None,
    key_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A missing one is created. Default: DIR/node.key."),
    ] = None,
    address: Annotated[
        IPv4Interface | None,
        typer.Option(metavar="CIDR", parser=IPv4Interface, help="Default: ask DHCP."),
    ] = None,
    gateway: Annotated[
        IPv4Address | None, typer.Option(metavar="IP", parser=IPv4Address, help="With --address.")
    ] = None,
    memory: SlotMemoryOption = None,
    plain: AllowPlainOption = False,
    program_pin: Annotated[
        str | None, typer.Option(metavar="BALL", help="A pin that is wired to PROGRAMN.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1 << 30, help="The router's. Default: 1.")
    ] = None,
    no_route: Annotated[bool, typer.Option("--no-route", help="Stop after synthesis.")] = False,
    export: Annotated[
        bool, typer.Option("--export", help="Write Verilog for a vendor's flow instead.")
    ] = False,
    data_bits: Annotated[
        int | None, typer.Option(metavar="N", help="The export's width, from 32 to 512.")
    ] = None,
    jumbo: Annotated[bool, typer.Option("--jumbo", help="The export takes MTU 9000.")] = False,
    clock_mhz: Annotated[
        float | None,
        typer.Option(
            metavar="MHZ",
            help="The shell's: 50, 62.5 or 75 on a board. Default: 50, 156.25 or 250, by width.",
        ),
    ] = None,
    host_port: Annotated[
        bool, typer.Option("--host-port", help="The export has ports for XDMA's user side.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make a board's bitstream, with a kernel in its slot and a key of its own.

    \b
        isof gateware build --board ecpix5 --kernel vadd.isof --out board1
        isof gateware build --export --data-bits 512 --jumbo --out card1

    All that it writes holds the node's key. It fails unless every clock meets its target.
    """
    from isof._image.image import Image
    from isof._keys import NodeKey, node_name, read_key_file, write_key_file
    from isof.gateware import AddOne
    from isof.gateware._board import build as building
    from isof.gateware._board import secret_folder, toolchain
    from isof.gateware._board.settings import Settings
    from isof.gateware._slot.socket import Socketed

    for_routing = {"--seed": seed}
    if export:
        for_boards = {"--board": board_name, "--program-pin": program_pin, "--no-route": no_route}
        refuse_given(for_boards | for_routing, "it can't be combined with --export")
        if clock_mhz is not None and not 25 <= clock_mhz <= 1000:
            raise typer.BadParameter("expected 25 to 1000", param_hint="--clock-mhz")
        board, shape = None, _shape(memory, data_bits, jumbo)
        if kernel:
            toolchain.require_tools("yosys")
    else:
        for_exports = {"--data-bits": data_bits, "--jumbo": jumbo, "--host-port": host_port}
        refuse_given(for_exports, "it needs --export")
        refuse_given(for_routing if no_route else {}, "it can't be combined with --no-route")
        board = _board(board_name, program_pin, clock_mhz)
        shape = _shape(memory or board.memory_bytes, None, False)
        building.check_memory(board, shape.memory_bytes)
        toolchain.require_tools("yosys", "nextpnr")

    key_file = key_file or out / "node.key"
    is_new = not key_file.exists()
    key = NodeKey.generate() if is_new else read_key_file(key_file)
    settings = Settings(key, address, gateway, plain)
    image = Image.read(kernel) if kernel else None
    secret_folder.prepare(out)
    if image:
        shape = shape.holding([image.manifest])
        socketed = Socketed.of_image(shape, image, str(kernel))
    else:
        socketed = Socketed.of_component(shape, AddOne(), "add_one")
    if is_new:
        write_key_file(key_file, key, replace=False)

    commands = []
    if board:
        routing_seed = None if no_route else seed or 1
        built = building.build_bitstream(
            board, shape, socketed, settings, out, seed=routing_seed, stage=progress
        )
        commands = [] if no_route else building.first_flash_commands(board, out)
    else:
        clock_mhz = clock_mhz or shape.clock_mhz
        with progress("writing Verilog"):
            built = building.export_verilog(
                shape, socketed, settings, out, clock_mhz=clock_mhz, has_host_port=host_port
            )

    node, mac, kernel_name = node_name(key.node), settings.mac.hex(":"), socketed.manifest.name
    if as_json:
        report = {
            "node": node,
            "mac": mac,
            "address": address and str(address),
            "build": f"{settings.build:08x}",
            "key_file": str(key_file),
            "kernel": kernel_name,
            "memory_bytes": shape.memory_bytes,
            "data_bits": shape.data_bits,
            "files": [str(path) for path in built.files],
        }
        if not board:
            print_json(report | {"clock_mhz": clock_mhz})
            return
        resources = {
            name: {"used": used, "available": board.capacity[name]}
            for name, used in built.resources.items()
        }
        timing = {clock: asdict(each) for clock, each in built.timing.items()}
        measured = {"resources": resources, "timing": timing, "first_flash": commands}
        print_json(report | {"board": board.name, "part": board.part} | measured)
        return
    target = board.name if board else f"{shape.data_bits} bits at {clock_mhz:g} MHz"
    print_line(f"node {node} for {target}: {kernel_name}, {format_size(shape.memory_bytes)}")
    print_line(f"MAC address {mac}, IP address {address or 'from DHCP'}")
    print_line(f"{'created' if is_new else 'used'} the key file {key_file}")
    if board:
        _print_measurements(board, built)
    print_line(f"wrote {', '.join(map(str, built.files))}; keep {out} secret")
    if commands:
        print_line("flash it the first time with:")
        for command in commands:
            print_line(f"  {command}")


def _board(name: str | None, program_pin: str | None, clock_mhz: float | None) -> "Board":
    from isof.gateware._board.boards import BOARDS
    from isof.gateware._board.ecp5 import VCO_MHZ

    if name not in BOARDS:
        problem = f"there is no board {name!r}" if name else "it or --export is needed"
        raise typer.BadParameter(f"{problem}; choose {', '.join(BOARDS)}", param_hint="--board")
    board = BOARDS[name] if clock_mhz is None else replace(BOARDS[name], shell_mhz=clock_mhz)
    if board.shell_mhz not in VCO_MHZ:
        choices = ", ".join(map(str, VCO_MHZ))
        raise typer.BadParameter(f"a board takes one of {choices}", param_hint="--clock-mhz")
    if program_pin is None:
        return board
    ball = program_pin.upper()
    if not re.fullmatch(r"[A-Z]{1,2}[0-9]{1,2}", ball):
        problem = f"expected a ball such as T25, got {program_pin!r}"
        raise typer.BadParameter(problem, param_hint="--program-pin")
    for port, balls in board.pins.items():
        if ball in balls.split():
            raise typer.BadParameter(f"{ball} is in use as {port}", param_hint="--program-pin")
    return replace(board, pins={**board.pins, "program_n": ball})


def _shape(memory_bytes: int | None, data_bits: int | None, jumbo: bool) -> "Shape":
    from isof.gateware._shell.ports import JUMBO_PAYLOAD_BYTES, Shape

    given: dict[str, Any] = {"memory_bytes": memory_bytes, "data_bits": data_bits}
    given["max_payload_bytes"] = JUMBO_PAYLOAD_BYTES if jumbo else None
    try:
        return Shape(**{name: value for name, value in given.items() if value is not None})
    except ValueError as error:
        raise ArgumentError(str(error)) from None


def _print_measurements(board: "Board", built: "Built") -> None:
    from isof.gateware._board.boards import RESOURCE_NAMES

    rows = [
        (RESOURCE_NAMES[name], f"{used:,}", f"{room:,}", f"{used / room:.0%}")
        for name, used in built.resources.items()
        for room in [board.capacity[name]]
    ]
    print_table(("RESOURCE", "USED", "AVAILABLE", "SHARE"), rows, numeric=True)
    if not built.timing:
        print_line("not routed, so there is no timing and no bitstream")
        return
    clocks = [(name, each.target_mhz, each.achieved_mhz) for name, each in built.timing.items()]
    print_table(("CLOCK", "TARGET MHZ", "ACHIEVED MHZ"), clocks, numeric=True)
