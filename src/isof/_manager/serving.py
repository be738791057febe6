"""Runs a manager on its state folder and its address."""

import gc
import ipaddress
import resource
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from .._address import join_address, split_address
from .._device.discovery import check_can_scan
from .._errors import ListenError
from .._pool.agent import Connect
from .._pool.link import AdminLink
from .._pool.manager import DEFAULT_SCRUB_S, DEFAULT_TERM_S, Manager
from .._pool.store import Store
from .app import create_app
from .finder import Finder
from .members import Members
from .state import State

MAX_CONNECTIONS = 4096


@dataclass(frozen=True)
class Service:
    manager: Manager
    address: str
    admin_file: Path
    _server: uvicorn.Server
    _socket: socket.socket

    def run(self) -> None:
        """Until SIGINT or SIGTERM, which it then raises again. Calls made before it wait."""
        # Under load, the collector's defaults spend an eighth of the time on long-lived objects.
        gc.freeze()
        gc.set_threshold(20_000)
        self._server.run([self._socket])


@contextmanager
def service(
    folder: Path,
    listen: str,
    *,
    advertise: str | None = None,
    term_s: float = DEFAULT_TERM_S,
    scrub_s: float = DEFAULT_SCRUB_S,
    dhcp_leases: Path | None = None,
    scan: Sequence[str] = (),
    connect: Connect = AdminLink,
) -> Iterator[Service]:
    """`advertise` is the host that access files name; by default, the one that it listens on."""
    for interface in scan:
        check_can_scan(interface)
    # Each node takes two descriptors, and each client one.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    state = State(folder)
    with ExitStack() as stack:
        stack.enter_context(state.locked())
        listener = stack.enter_context(_listen(listen))
        host, port = listener.getsockname()[:2]
        is_wildcard = ipaddress.ip_address(host).is_unspecified
        host = advertise or (socket.gethostname() if is_wildcard else split_address(listen)[0])
        address = join_address(host, port)
        manager = Manager(Store(state.database), term_s=term_s, scrub_s=scrub_s, connect=connect)
        stack.enter_context(closing(manager))
        members = Members(manager)
        state.write_admin_file(members, address, state.fingerprint(host))
        if dhcp_leases or scan:
            stack.enter_context(Finder(manager, dhcp_leases, scan).running())
        config = uvicorn.Config(
            create_app(manager, members),
            ssl_certfile=state.certificate,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,  # A node's address comes from its connection.
            lifespan="off",
            ws="none",
            limit_concurrency=MAX_CONNECTIONS,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=1,
        )
        yield Service(manager, address, state.admin_file, uvicorn.Server(config), listener)


def _listen(address: str) -> socket.socket:
    host, port = split_address(address)
    try:
        family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(
            place, family=family, backlog=MAX_CONNECTIONS, dualstack_ipv6=host == "::"
        )
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ListenError(f"can't listen on {address}: {reason}") from None
    # Accepted sockets inherit it. asyncio sets it only on those whose protocol number says TCP.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
