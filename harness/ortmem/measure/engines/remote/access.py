"""How a remote browser reaches ortmem."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ortmem.util.errors import InputError
from ortmem.util.files import user_path

_LAST_PORT = 65_535


@dataclass(frozen=True)
class RemoteAccess:
    """Where to listen, and how to tell the user."""

    host: str
    port: int
    tls: ssl.SSLContext | None
    call: Callable[[str], None]

    @classmethod
    def checked(
        cls, host: str, port: int, certificate: str | Path | None, key: str | Path | None, call: Callable[[str], None]
    ) -> Self:
        """From what the user gave."""
        if not 0 <= port <= _LAST_PORT:
            raise InputError(f"--port must be from 0 to {_LAST_PORT}, not {port}.")
        if not certificate:
            if key:
                raise InputError("--key belongs to a certificate. Give that with --certificate.")
            return cls(host, port, None, call)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            tls.load_cert_chain(user_path(certificate), user_path(key) if key else None, password="")
        except OSError as error:
            cause = "they are not a pair in PEM format" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(
                f"Cannot use {certificate} and its key: {cause}. Give --certificate, and --key without a password, "
                "as mkcert makes them."
            ) from error
        return cls(host, port, tls, call)
