"""What psutil and the standard library cannot do on Windows."""

import ctypes
import re
from functools import cache
from typing import Any

import psutil

_THREAD_QUERY_LIMITED_INFORMATION = 0x0800


@cache
def _kernel32() -> Any:
    kernel = vars(ctypes)["WinDLL"]("kernel32")
    kernel.OpenThread.restype = ctypes.c_void_p
    return kernel


def thread_name(thread_id: int) -> str:
    """Empty if it has none, or has ended."""
    kernel, name = _kernel32(), ctypes.c_wchar_p()
    handle = ctypes.c_void_p(kernel.OpenThread(_THREAD_QUERY_LIMITED_INFORMATION, False, thread_id))
    if not handle:
        return ""
    kernel.GetThreadDescription(handle, ctypes.byref(name))
    text = name.value or ""
    kernel.LocalFree(name)
    kernel.CloseHandle(handle)
    return text


def descendants(pid: int) -> list[psutil.Process]:
    """The descendants of a process that ortmem started, even after it has ended.

    On Windows an orphan keeps its parent's id.
    """
    processes = list(psutil.process_iter(["ppid", "create_time"]))
    found: list[psutil.Process] = []
    parents = [(pid, psutil.Process().create_time())]
    for parent, began in parents:
        # A process that is older than its supposed parent is the child of an earlier process with that id.
        children = [each for each in processes if each.info["ppid"] == parent and each not in found]
        children = [each for each in children if (each.info["create_time"] or 0) >= began]
        found += children
        parents += [(each.pid, each.info["create_time"]) for each in children]
    return found


def quote(word: str) -> str:
    """As one argument in cmd.exe and in PowerShell. Both read a doubled quote inside quotes as one."""
    if re.fullmatch(r"[\w./\\-][\w./\\#:-]*", word, re.ASCII):
        return word
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'
