"""`isof pool serve`: serve a pool's manager."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from isof._cli.output import print_line
from isof._cli.servers import prepare_to_serve
from isof._extras import needing_extra
from isof._wire.codes import Limit


def serve(
    *,
    state: Annotated[
        Path, typer.Option(metavar="DIR", help="Its state. A missing one is created.")
    ],
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The HTTPS address. Port 0 takes a free one.")
    ] = f"127.0.0.1:{Limit.DEFAULT_PORT}",
    advertise: Annotated[
        str | None, typer.Option(metavar="HOST", help="The host that access files name.")
    ] = None,
    term: Annotated[
        float,
        typer.Option(metavar="S", min=1, max=86_400, help="How long leases last with no manager."),
    ] = 300,
    scrub_timeout: Annotated[
        float,
        typer.Option(
            metavar="S", min=1, max=86_400, help="Quarantine a slot not scrubbed by then."
        ),
    ] = 30,
    dhcp_leases: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            dir_okay=False,
            help="Look for nodes at the addresses in dnsmasq's lease file.",
        ),
    ] = None,
    scan: Annotated[
        list[str] | None,
        typer.Option(
            metavar="INTERFACE",
            help="Look for nodes by iDMA broadcast. Repeatable. Needs CAP_NET_RAW.",
        ),
    ] = None,
) -> None:
    """Serve a pool's manager until Ctrl-C or SIGTERM. DIR/admin.json is the admin's access file."""
    with needing_extra("manager", "a manager"):
        from isof._manager.serving import service

    prepare_to_serve()
    with (
        suppress(KeyboardInterrupt),
        service(
            state,
            listen,
            advertise=advertise,
            term_s=term,
            scrub_s=scrub_timeout,
            dhcp_leases=dhcp_leases,
            scan=scan or (),
        ) as pool,
    ):
        print_line(f"pool manager (admin's file {pool.admin_file}) listening on {pool.address}")
        pool.run()
