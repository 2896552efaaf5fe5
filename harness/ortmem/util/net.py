"""HTTP downloads. httpx2 brings credentials in addresses, proxies and the system's certificates."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ortmem.util.errors import UnavailableError
from ortmem.util.files import replacing
from ortmem.util.log import get_logger
from ortmem.util.urls import redact

if TYPE_CHECKING:
    import httpx2
    import tenacity

_log = get_logger(__name__)
_TIMEOUT_S = 30
_BUSY_STATUSES = (429, 503)
_TRIES = 4
_LONGEST_PAUSE_S = 30


class HttpError(UnavailableError):
    """A request failed. `status` is None when no server answered."""

    def __init__(self, url: str, cause: object, status: int | None = None) -> None:
        super().__init__(f"Cannot fetch {redact(url)}: {cause}.")
        self.status = status


@contextmanager
def get(url: str) -> Iterator["httpx2.Response"]:
    """An open response. A failure while it is read is an `HttpError` too."""
    import httpx2
    import tenacity

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda response: response.status_code in _BUSY_STATUSES),
        stop=tenacity.stop_after_attempt(_TRIES),
        wait=_pause,
        before_sleep=lambda state: _response_of(state).close(),
        retry_error_callback=_response_of,
    )
    try:
        client = httpx2.Client(headers={"User-Agent": "ortmem"}, timeout=_TIMEOUT_S, follow_redirects=True)
    except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
        raise HttpError(url, "the proxy or the certificates that the environment names cannot be used") from error
    with client:
        try:
            response = retrying(client.send, client.build_request("GET", url), stream=True)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise HttpError(url, str(error).rstrip(".") or type(error).__name__) from error
        _log.debug("GET %s: %d", redact(url), response.status_code)
        with closing(response):
            if not response.is_success:
                raise HttpError(url, f"HTTP {response.status_code} {response.reason_phrase}", response.status_code)
            try:
                yield response
            except httpx2.HTTPError as error:
                raise HttpError(url, f"the transfer broke off ({error})") from error


def get_json(url: str) -> Any:
    with get(url) as response:
        try:
            return json.loads(response.read())
        except (ValueError, RecursionError) as error:
            raise HttpError(url, "the answer is not JSON", response.status_code) from error


def get_start(url: str, size: int) -> io.BytesIO:
    with get(url) as response:
        return io.BytesIO(next(response.iter_bytes(size), b""))


def save(url: str, path: Path) -> Mapping[str, str]:
    """Download to `path`, whole or not at all. Returns the response's headers."""
    with get(url) as response, replacing(path) as file:
        file.writelines(response.iter_bytes())
        return response.headers


def _response_of(state: "tenacity.RetryCallState") -> "httpx2.Response":
    assert state.outcome
    response: httpx2.Response = state.outcome.result()
    return response


def _pause(state: "tenacity.RetryCallState") -> float:
    asked = _response_of(state).headers.get("Retry-After", "")
    return min(_LONGEST_PAUSE_S, float(asked) if asked.isdecimal() else 2.0 ** (state.attempt_number - 2))
