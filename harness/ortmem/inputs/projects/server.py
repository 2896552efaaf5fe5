"""Runs an application's own server for as long as a trial lasts."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from http import HTTPStatus
from pathlib import Path

import aiohttp

from ortmem.inputs.projects import environment, managers
from ortmem.schema.app_trial import AppServer
from ortmem.util import urls
from ortmem.util.children import Children
from ortmem.util.command import Command, last_lines
from ortmem.util.errors import InputError

_POLL_S = 0.1
_STRANGER_TIMEOUT_S = 2
_LAST_LINES = 10
_NOTHING_BEHIND_A_PROXY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
_NO_HTTP = 0
"""In place of a status: something took the connection, and gave no HTTP answer in time."""


class ServerError(Exception):
    """This version or commit does not serve. Another may."""


class RunningServer:
    def __init__(self, server: AppServer, children: Children) -> None:
        folder = Path(server.folder)
        variables = server.variables or environment.in_folder(
            environment.for_a_build(), folder, managers.root_of(folder)
        )
        self._title = f"The server (`{server.command}`)"
        # Development servers would open the user's own browser.
        variables = variables | {"BROWSER": "none"}
        self._command = Command(children, server.shell_command, folder, variables, has_open_input=True)

    def end(self) -> None:
        self._command.end()

    def why_ended(self) -> str | None:
        """None while it runs."""
        status = self._command.wait(0)
        if status is None:
            return None
        remedy = "" if status else " It has to stay in the foreground."
        return self._with_output(f"exited with status {status}.{remedy}")

    async def wait_for(self, url: str, timeout: float) -> None:
        deadline, last_status = time.monotonic() + timeout, None
        while (left := deadline - time.monotonic()) > 0:
            status = await _status_of(url, left)
            if problem := self.why_ended():
                raise ServerError(problem)
            # A page that needs a login is up, while a server that is still building may answer 404.
            if status and status < HTTPStatus.NOT_FOUND:
                return
            last_status = status or last_status
            await asyncio.sleep(_POLL_S)
        outcome = f"still answered {last_status}" if last_status else "had not answered"
        raise ServerError(
            self._with_output(
                f"{outcome} at {urls.redact(url)} after {timeout:g} s. Check the port and the path. "
                "If it is only slow, raise --timeout."
            )
        )

    def _with_output(self, problem: str) -> str:
        self.end()
        output = last_lines(self._command.tail.text(), _LAST_LINES)
        return f"{self._title} {problem} " + (f"Its last output:\n{output}" if output else "It printed nothing.")


@asynccontextmanager
async def running(server: AppServer, url: str, timeout: float) -> AsyncIterator[RunningServer]:
    """From when it answers at `url`. It ends with all that it has started, even if ortmem is killed."""
    await refuse_a_stranger(url)
    async with AsyncExitStack() as stack:
        started = RunningServer(server, Children(stack))
        stack.callback(started.end)
        await started.wait_for(url, timeout)
        yield started


async def refuse_a_stranger(url: str) -> None:
    """Most servers would quietly take another port, and whatever has this one would be measured."""
    status = await _status_of(url, _STRANGER_TIMEOUT_S)
    if status is not None and status not in _NOTHING_BEHIND_A_PROXY:
        raise InputError(
            f"Something already answers at {urls.redact(url)}, so ortmem cannot start your server there. "
            "End that program, or use another port. To measure what is running, drop --serve."
        )


async def _status_of(url: str, timeout: float) -> int | None:
    """None if nothing listens."""
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timeout)) as client,
            # Whether to trust its certificate is for the browser to say.
            client.get(url, allow_redirects=False, ssl=False) as response,
        ):
            return response.status
    except aiohttp.ClientConnectorError:
        return None
    except (aiohttp.ClientError, TimeoutError):
        return _NO_HTTP
