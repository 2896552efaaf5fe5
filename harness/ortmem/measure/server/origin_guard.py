"""Checks who may use a server. Any web page can send a request to loopback, or point its own host name there."""

import ipaddress
import socket
from urllib.parse import urlsplit

import psutil
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

LOOPBACK = "127.0.0.1"
_USUAL_PORT = 8765


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def is_everywhere(host: str) -> bool:
    return bool((address := _address(host)) and address.is_unspecified)


def origin(host: str, port: int, scheme: str = "http") -> str:
    name = "localhost" if is_everywhere(host) else host
    return f"{scheme}://{f'[{name}]' if ':' in name else name}:{port}"


def usual_port(host: str) -> int:
    """The port that keeps shared addresses valid from one day to the next; or 0, for any, if it is taken."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, _USUAL_PORT), family=family):
            return _USUAL_PORT
    except (OSError, UnicodeError, TypeError):
        return 0


def outer_addresses(host: str) -> list[str]:
    cards = psutil.net_if_addrs().values() if is_everywhere(host) else []
    found = [each.address for card in cards for each in card if each.family == socket.AF_INET]
    return [address for address in found if not is_loopback(address)]


def warning(host: str, url: str) -> str:
    port = urlsplit(url).port or 80
    others = ", ".join(origin(address, port) for address in outer_addresses(host))
    hint = f" From a phone, try {others}." if others else ""
    return (
        f"warning: anyone who reaches {host} can read your model and workload, upload files, and have builds "
        f"downloaded.{hint}\n{insecure_context(port)}"
    )


def insecure_context(port: int) -> str:
    return (
        "Plain HTTP to another machine is not a secure context, so the browser withholds WebGPU, WebNN and threads. "
        f"For those, forward the port (adb reverse tcp:{port} tcp:{port}) and open localhost."
    )


def guard(listening_on: str, *, other_origins: bool = False) -> Middleware:
    """Refuse requests for another Host, and requests from another site's page, unless they follow a link."""
    machine = socket.gethostname().lower()
    names = {listening_on.lower(), *([] if is_loopback(listening_on) else [machine, f"{machine}.local"])}

    def is_own(host: str) -> bool:
        try:
            # Any port will do: a tunnel changes it.
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return is_loopback(name) or name in names or (is_everywhere(listening_on) and _address(name) is not None)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        headers = request.headers
        host = headers.get("Host", "")
        if not is_own(host):
            raise web.HTTPForbidden(text="ortmem does not answer to this Host. Use its address, or name it in --host.")
        is_link = headers.get("Sec-Fetch-Dest") == "document"
        is_foreign = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not is_link
        is_foreign |= headers.get("Origin", f"http://{host}") not in (f"http://{host}", f"https://{host}")
        if is_foreign and not other_origins:
            raise web.HTTPForbidden(text="ortmem answers only its own pages, and this request has another Origin.")
        return await handler(request)

    return check


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
