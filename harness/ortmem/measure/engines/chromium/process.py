"""Starts Chromium's process, and gives the connection to it."""

import asyncio
import os
import socket
import subprocess
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

import psutil

from ortmem.measure.engines import protocol
from ortmem.measure.engines.protocol import GoneError, ProtocolError, Session
from ortmem.util import disk
from ortmem.util.children import Children
from ortmem.util.errors import UnavailableError

_START_TIMEOUT_S = 60
_CLOSE_TIMEOUT_S = 5
_POLL_S = 0.005
_LONGEST_TMPDIR = 58
"""Chromium makes a socket in TMPDIR, and does not start if the socket's path is too long for the system."""
_HAS_PIPES = os.name == "posix"
_WITH_PIPES = ("/bin/sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh")
"""Chromium reads commands from descriptor 3 and answers on 4. Python can only hand it a socket as standard input."""


async def start(program: str, flags: Sequence[str], stack: AsyncExitStack) -> Session:
    """The browser lives until `stack` ends. Raises `UnavailableError` if it does not answer."""
    children = Children(stack)
    command = [program, *flags, "--no-startup-window", f"--user-data-dir={children.folder / 'profile'}"]
    try:
        async with asyncio.timeout(_START_TIMEOUT_S):
            process, session = await (_over_pipes if _HAS_PIPES else _over_a_port)(children, command, stack)
            await session.send("Browser.getVersion")
    except (ProtocolError, OSError) as error:
        if disk.is_full(children.folder) or disk.says_full(children.output()):
            raise disk.full_temporary_folder() from error
        silence = f"no answer in {_START_TIMEOUT_S} s" if isinstance(error, TimeoutError) else "it ended at once"
        cause = next(iter(children.output().strip().splitlines()), silence).rstrip(".")
        raise UnavailableError(f"The browser {program} did not start: {cause}.") from error
    stack.push_async_callback(_ask_to_close, session, process)
    return session


async def _over_pipes(
    children: Children, command: Sequence[str], stack: AsyncExitStack
) -> tuple[psutil.Popen, Session]:
    """Connect over pipes, which other users of the machine cannot reach as they could a port."""
    ours, its = socket.socketpair()
    with its:
        session = await protocol.connect_pipe(ours, stack)
        # In the browser's own folder, its temporary files are removed even if it is killed.
        temporary = children.folder if len(os.fsencode(children.folder)) <= _LONGEST_TMPDIR else "/tmp"
        variables = os.environ | {"TMPDIR": str(temporary)}
        return children.start([*_WITH_PIPES, *command, "--remote-debugging-pipe"], stdin=its, env=variables), session


async def _over_a_port(
    children: Children, command: Sequence[str], stack: AsyncExitStack
) -> tuple[psutil.Popen, Session]:
    process = children.start([*command, "--remote-debugging-port=0"], stdin=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(OSError, ValueError):  # it has not written all of the file yet
            port, path = (children.folder / "profile" / "DevToolsActivePort").read_text("utf-8").split()
            return process, await protocol.connect(f"ws://127.0.0.1:{port}{path}", stack)
        await asyncio.sleep(_POLL_S)
    raise GoneError("the browser has ended")


async def _ask_to_close(session: Session, process: psutil.Popen) -> None:
    """Ask the browser to close itself, because a browser that is killed leaves files in the temporary folder."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_CLOSE_TIMEOUT_S):
            with suppress(ProtocolError):
                await session.send("Browser.close")
            while process.poll() is None:
                await asyncio.sleep(_POLL_S)
