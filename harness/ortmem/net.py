"""HTTP downloads, through the proxy that the environment names."""

import http.client
import json
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ortmem.errors import UnavailableError
from ortmem.files import replacing

_TIMEOUT_S = 30
_CHUNK = 1024 * 1024


class HttpError(UnavailableError):
    """A request failed. `status` is None when no server answered."""

    def __init__(self, url: str, cause: object, status: int | None = None) -> None:
        super().__init__(f"Cannot fetch {redact(url)}: {cause}.")
        self.status = status


def is_url(text: str) -> bool:
    """Whether `text` is an HTTP address."""
    return text.lower().startswith(("http://", "https://"))


def redact(url: str) -> str:
    """An address without the parts that may hold a secret, fit to print and store."""
    parts = urllib.parse.urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@contextmanager
def get(url: str, headers: Mapping[str, str] | None = None) -> Iterator[http.client.HTTPResponse]:
    """An open response. A failure while it is read is an `HttpError` too."""
    quoted = urllib.parse.quote(url, safe="%/:?#[]@!$&'()*+,;=~")
    try:
        request = urllib.request.Request(quoted, headers={"User-Agent": "ortmem", **(headers or {})})
        response = urllib.request.urlopen(request, timeout=_TIMEOUT_S)
    except urllib.error.HTTPError as error:
        error.close()
        raise HttpError(url, f"HTTP {error.code} {error.reason}", error.code) from error
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise HttpError(url, getattr(error, "reason", error)) from error
    with response:
        try:
            yield response
        except (ConnectionError, TimeoutError, http.client.HTTPException) as error:
            raise HttpError(url, f"the transfer broke off ({error})") from error


def get_json(url: str) -> Any:
    """A parsed JSON response."""
    with get(url) as response:
        try:
            return json.load(response)
        except ValueError as error:
            raise HttpError(url, "the answer is not JSON", response.status) from error


def save(response: http.client.HTTPResponse, path: Path) -> None:
    """Write a response to `path`, whole or not at all."""
    with replacing(path) as file:
        while chunk := response.read(_CHUNK):
            file.write(chunk)
        if response.length:  # what Content-Length promised and never came
            raise http.client.IncompleteRead(b"", response.length)
