"""Running the page on a web server."""

import logging
import socket
from collections.abc import Callable, Sequence
from ipaddress import IPv4Address

import ifaddr
import waitress

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from crabcore.files import os_error_cause
from crabcore.translation import tr
from crabmap.serve.access import MAX_REQUEST_BYTES, AccessPolicy
from crabmap.serve.app import make_app
from crabmap.serve.state import AppState
from crabmap.serve.warm_up import WarmUp

_LOOPBACK = ("127.0.0.1", "localhost")
_THREADS = 16
_IDLE_S = 30


def address_of(host: str) -> IPv4Address:
    try:
        return IPv4Address("127.0.0.1" if host.strip().lower() == "localhost" else host.strip())
    except ValueError:
        message = tr("--host must be an IPv4 address of this computer, or 0.0.0.0, not {host!r}", host=host)
        raise CrabmapError(Code.ADDRESS_UNUSABLE, message) from None


def needs_password(address: IPv4Address, names: Sequence[str]) -> bool:
    """Whether other devices can reach the page. Another name for loopback means a proxy or a tunnel."""
    return not address.is_loopback or bool(names)


def serve(
    app_state: AppState, address: IPv4Address, port: int, names: Sequence[str], announce: Callable[[str], None]
) -> None:
    """Serve the page until the process is interrupted. `announce` is given each of its URLs."""
    try:
        listener = socket.create_server((str(address), port))
    except OSError as error:
        values = {"address": address, "port": port, "cause": os_error_cause(error)}
        message = tr("cannot listen on {address}:{port}: {cause}; see --host and --port", **values)
        raise CrabmapError(Code.ADDRESS_UNUSABLE, message) from error
    with listener:
        port = listener.getsockname()[1]
        addresses = _own_addresses() if address.is_unspecified else [str(address)]
        hosts = [*addresses, *_LOOPBACK, *(name.lower() for name in names)]
        if not address.is_loopback:
            hostname = socket.gethostname().lower()
            hosts += [hostname, f"{hostname}.local"]
        app = make_app(app_state, AccessPolicy(hosts, port, needs_password(address, names)))
        WarmUp(app, app_state)
        server = waitress.create_server(
            app,
            sockets=[listener],
            threads=_THREADS,
            # It reads and writes for its threads, so a phone that stalls holds only a socket, and not for long.
            channel_timeout=_IDLE_S,
            max_request_body_size=MAX_REQUEST_BYTES,
            ident="crabmap",
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        for each in addresses:
            announce(f"http://{each}:{port}/")
        server.run()


def _own_addresses() -> list[str]:
    return [str(ip.ip) for adapter in ifaddr.get_adapters() for ip in adapter.ips if ip.is_IPv4]
