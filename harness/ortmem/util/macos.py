"""What psutil cannot read on macOS. The layouts are those of `sys/proc_info.h` and `sys/resource.h`."""

import ctypes
from functools import cache

_THREAD_INFO = 5
_LIST_THREADS = 6
_MAX_THREADS = 1024


class _UsageInfo(ctypes.Structure):
    """`struct rusage_info_v0`."""

    _fields_ = [
        ("uuid", ctypes.c_uint8 * 16),
        ("times_and_counts", ctypes.c_uint64 * 6),
        ("resident_size", ctypes.c_uint64),
        ("phys_footprint", ctypes.c_uint64),
        ("start_and_exit", ctypes.c_uint64 * 2),
    ]


class _ThreadInfo(ctypes.Structure):
    """`struct proc_threadinfo`."""

    _fields_ = [
        ("user_ns", ctypes.c_uint64),
        ("system_ns", ctypes.c_uint64),
        ("scheduling", ctypes.c_int32 * 8),
        ("name", ctypes.c_char * 64),
    ]


@cache
def _libproc() -> ctypes.CDLL:
    return ctypes.CDLL("/usr/lib/libproc.dylib")


def footprint(pid: int) -> int:
    """What Activity Monitor shows. macOS's resident size keeps freed pages, and leaves compressed ones out."""
    info = _UsageInfo()
    failed = _libproc().proc_pid_rusage(pid, 0, ctypes.byref(info))
    return 0 if failed else int(info.phys_footprint)


def thread_times(pid: int) -> dict[tuple[int, str], float]:
    """Seconds of CPU, by a thread's id and name. psutil has no names, and needs root for another process's threads."""
    ask, handles, found = _libproc().proc_pidinfo, (ctypes.c_uint64 * _MAX_THREADS)(), {}
    filled = ask(pid, _LIST_THREADS, ctypes.c_uint64(0), ctypes.byref(handles), ctypes.sizeof(handles))
    for handle in handles[: max(0, filled) // ctypes.sizeof(ctypes.c_uint64)]:
        info = _ThreadInfo()
        if ask(pid, _THREAD_INFO, ctypes.c_uint64(handle), ctypes.byref(info), ctypes.sizeof(info)) > 0:
            found[handle, info.name.decode(errors="replace")] = (info.user_ns + info.system_ns) / 1e9
    return found
