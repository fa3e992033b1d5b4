"""One HTTP request to a server that may be hostile: bounded in time and size, with no redirects."""

import http.client
import ipaddress
import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from urllib.parse import urlsplit

from dawn import limits
from dawn.errors import Faulted, InvalidInput, ReplyLost, Unavailable, Unreached

IPAddress = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network
Policy = Callable[[IPAddress], bool]

_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_tls = cache(ssl.create_default_context)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # with lower-case names
    body: bytes
    address: str = ""  # that answered
    certificate: str | None = None  # the SHA-256 of its TLS certificate


def public_only(allowed: tuple[Network, ...] = ()) -> Policy:
    """Admit public addresses and those in `allowed`."""

    def admits(address: IPAddress) -> bool:
        if any(address in network for network in allowed):
            return True
        # Other IPv6 forms can carry an IPv4 address of any kind: mapped, NAT64, 6to4, Teredo.
        if isinstance(address, ipaddress.IPv6Address) and (
            address not in _GLOBAL_UNICAST or address.sixtofour or address.teredo
        ):
            return False
        return address.is_global and not address.is_multicast

    return admits


def resolve(host: str, port: int, policy: Policy | None) -> list[str]:
    """The addresses that may be dialled. They are dialled as they are, so DNS is not asked twice."""
    found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    admitted = [candidate for candidate in found if policy is None or policy(ipaddress.ip_address(candidate))]
    if not admitted:
        raise InvalidInput(f"{host} is not a public address, and the judge's operator has not allowed it")
    return admitted


def _connect(addresses: list[str], port: int, seconds: float) -> socket.socket:
    for address in addresses[:-1][:3]:
        with suppress(OSError):
            return socket.create_connection((address, port), seconds / 4)
    return socket.create_connection((addresses[-1], port), seconds)


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def request(
    method: str,
    url: str,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    seconds: float = limits.REPLY_SECONDS,
    policy: Policy | None = None,
) -> Reply:
    parts = urlsplit(url)
    host, secure = parts.hostname or "", parts.scheme == "https"
    port, origin = parts.port or (443 if secure else 80), f"{parts.scheme}://{parts.netloc}"
    connection, is_sent = http.client.HTTPConnection(host, port), False
    try:
        plain = _connect(resolve(host, port, policy), port, seconds)
        # A socket's timeout restarts with every byte; this timer bounds the whole exchange.
        with plain, plain.dup() as handle:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.settimeout(seconds)
            address = plain.getpeername()[0]
            timer = threading.Timer(seconds, _cut, [handle])
            timer.start()
            try:
                wrapped = _tls().wrap_socket(plain, server_hostname=host) if secure else None
                connection.sock = wrapped or plain
                shown = wrapped.getpeercert(binary_form=True) if wrapped else None
                target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
                sent = {"Host": parts.netloc, "Connection": "close", **(headers or {})}
                is_sent = True
                with suppress(BrokenPipeError, ConnectionResetError):  # it may have refused early
                    connection.request(method, target, body, sent)
                with connection.getresponse() as response:
                    content = response.read(limits.REPLY_BYTES + 1)
                    if len(content) > limits.REPLY_BYTES:
                        raise Faulted(f"{origin} sent more than {limits.REPLY_BYTES // limits.MIB} MiB")
                    if response.length or timer.finished.is_set():
                        raise TimeoutError
                    received = {name.lower(): value for name, value in response.getheaders()}
                    certificate = sha256(shown).hexdigest() if shown else None
                    return Reply(response.status, received, content, address, certificate)
            finally:
                timer.cancel()
    except (TimeoutError, http.client.HTTPException):
        raise (ReplyLost if is_sent else Unavailable)(
            f"{origin} sent no whole HTTP reply within {seconds:g} s"
        ) from None
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise (ReplyLost if is_sent else Unreached)(f"cannot reach {origin}: {cause}") from None
    finally:
        connection.close()
