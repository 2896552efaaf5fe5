"""Processes, their memory and the machine's. Calls that only one operating system has are here, with fallbacks."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ortmem.util import macos, windows
from ortmem.util.errors import UnavailableError, explaining_os_errors
from ortmem.util.log import get_logger
from ortmem.util.text import Json
from ortmem.util.urls import redact_argument

_PROC = Path("/proc")
_CGROUP = Path("/sys/fs/cgroup")
_log = get_logger(__name__)


class ProcessMeter:
    def __init__(self, pid: int) -> None:
        self.process = psutil.Process(pid)
        self._polled_peak = 0
        self.exact_peaks = self._reset_kernel_peak()

    def poll(self) -> int:
        """Resident bytes now; 0 once the process has ended."""
        try:
            rss = macos.footprint(self.process.pid) if psutil.MACOS else self.process.memory_info().rss
        except psutil.Error:
            return 0
        self._polled_peak = max(self._polled_peak, rss)
        return rss

    def read(self) -> tuple[int | None, int | None]:
        """Resident bytes and their peak, which starts afresh. None for what is not known."""
        rss = self.poll()
        peak = self._polled_peak
        if self.exact_peaks and rss:
            with suppress(OSError):
                status = (_PROC / str(self.process.pid) / "status").read_text("utf-8")
                if match := re.search(r"VmHWM:\s*(\d+) kB", status):
                    peak = max(peak, int(match[1]) * 1024)
            self._reset_kernel_peak()
        self._polled_peak = 0
        return rss or None, peak or None

    def _reset_kernel_peak(self) -> bool:
        try:
            with (_PROC / str(self.process.pid) / "clear_refs").open("r+b", buffering=0) as file:
                file.write(b"5")
        except OSError:
            return False
        return True


def private_memory(pid: int) -> int:
    """What a process holds without the files that it maps; 0 once it has ended."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return 0
    if psutil.MACOS:
        return macos.footprint(pid)
    # On Windows, `rss` is the working set: it has shared pages, and loses private ones as the system trims it.
    sizes: dict[str, int] = memory._asdict()
    return sizes["private"] if psutil.WINDOWS else sizes["rss"] - sizes.get("shared", 0)


def machine_code(pid: int) -> int:
    """What a process holds of code that it has compiled itself. 0 where that cannot be read."""
    with suppress(psutil.Error, AttributeError):
        maps = psutil.Process(pid).memory_maps(grouped=False)
        return sum(each.rss for each in maps if "x" in each.perms and each.path.startswith("[anon"))
    return 0


def available_memory() -> int:
    return min([psutil.virtual_memory().available, *container_headroom(_PROC / "self/cgroup", _CGROUP)])


def container_headroom(membership: Path, root: Path) -> list[int]:
    """What is left under each cgroup limit that applies, for version 2 and version 1."""
    try:
        lines = membership.read_text("utf-8").splitlines()
    except OSError:
        return []
    left = []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if not controllers:
            top, names = root, ("memory.max", "memory.current", "inactive_file")
        elif "memory" in controllers.split(","):
            top, names = root / "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
        else:
            continue
        own = Path(path.lstrip("/"))
        for group in (top / own, *(top / parent for parent in own.parents)):
            with suppress(OSError, ValueError):  # no such level here, or the limit is "max"
                limit, used = (int((group / name).read_text("utf-8")) for name in names[:2])
                cached = re.search(rf"^{names[2]} (\d+)", (group / "memory.stat").read_text("utf-8"), re.MULTILINE)
                left.append(max(0, limit - used + (int(cached[1]) if cached else 0)))
    return left


def is_root() -> bool:
    """Whether this user needs no sudo, and cannot have the browser's sandbox. Never on Windows."""
    return hasattr(os, "geteuid") and os.geteuid() == 0


def needs_vulkan() -> bool:
    return psutil.LINUX


def has_gpu() -> bool:
    """Whether a hardware adapter is worth asking for. Only Linux can say no without asking."""
    return not psutil.LINUX or any(Path("/dev").glob("dri/renderD*")) or Path("/dev/nvidia0").exists()


def kill(processes: list[psutil.Process]) -> None:
    """End processes that ortmem started. psutil checks that an id has not passed to another since."""
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def listener(pid: int, port: int) -> psutil.Process | None:
    """The process with this id, if it listens on this port. An id from another machine means some other process."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if any(each.laddr.port == port and each.status == psutil.CONN_LISTEN for each in process.net_connections()):
            return process
    return None


def thread_times(process: psutil.Process) -> dict[tuple[int, str], float]:
    """Seconds of CPU, by a thread's id and name. The name is empty where the system does not say."""
    if psutil.MACOS:
        return macos.thread_times(process.pid)
    with suppress(psutil.AccessDenied):
        return {
            (thread.id, _thread_name(process.pid, thread.id)): thread.user_time + thread.system_time
            for thread in process.threads()
        }
    return {}


def _thread_name(pid: int, thread: int) -> str:
    """Linux keeps 15 letters of it."""
    if psutil.WINDOWS:
        return windows.thread_name(thread)
    try:
        return (_PROC / str(pid) / "task" / str(thread) / "comm").read_text("utf-8", errors="replace").strip()
    except OSError:
        return ""


def kill_group(leader: int) -> None:
    """End what is left of a session that ortmem started, whose processes may have lost their parent."""
    if psutil.WINDOWS:
        kill(windows.descendants(leader))
    else:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def is_alive(pid: int) -> bool:
    """Whether a process is running. A zombie is not."""
    with suppress(psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def shell_word(text: str) -> str:
    """Text as one argument of a command that can be pasted here. A # inside a word needs no quotes, in any shell."""
    if psutil.WINDOWS:
        return windows.quote(text)
    return text if re.fullmatch(r"\w[\w./#:-]*", text, re.ASCII) else shlex.quote(text)


def shell_join(words: Iterable[str]) -> str:
    return " ".join(map(shell_word, words))


def run_program(
    command: Sequence[str], timeout: float, failure: str, remedy: str = "", **options: Any
) -> subprocess.CompletedProcess[str]:
    """Gives what a program printed, whatever its status. Raises `UnavailableError` if it does not start or end."""
    _log.debug("running %s", " ".join(map(redact_argument, command)))
    quietly: Json = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8", "errors": "replace"}
    try:
        with explaining_os_errors(failure, remedy, UnavailableError):
            return subprocess.run(command, timeout=timeout, check=False, **quietly, **options)
    except subprocess.TimeoutExpired as error:
        raise UnavailableError(f"{failure}: no answer in {timeout:g} s. {remedy}".rstrip()) from error
