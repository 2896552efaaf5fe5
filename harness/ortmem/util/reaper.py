"""Ends all that ortmem started. It is also a program, which imports nothing of ortmem's, and psutil only at need.

    reaper.py LIBRARIES clean FOLDER...     cleans up after an ortmem that was killed
    reaper.py LIBRARIES adopt COMMAND...    runs a command on Linux, as the parent of every daemon that it starts

LIBRARIES is the folder that psutil is in.
"""

import os
import shutil
import signal
import stat
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

MARK = "ORTMEM_STARTED_FOR"
"""Each process inherits this variable, so a daemon can be found after it has left its parent and its session."""

_TRIES = 20
"""How often killing and removing are repeated, since a process may start another or write a file as it ends."""
_REMOVE_PAUSE_S = 0.1
_KILL_PAUSE_S = 0.01
_PR_SET_CHILD_SUBREAPER = 36
# The exit statuses that a shell gives for a missing program, and for a signal when its number is added.
_STATUS_NOT_FOUND = 127
_STATUS_SIGNAL_BASE = 128


def end_tree(leader: int) -> None:
    """The leader is stopped first and killed last, so that it starts nothing new and no orphan leaves the tree."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(leader)
        process.suspend()
        try:
            _kill_all(lambda: [each.pid for each in process.children(recursive=True)])
        finally:
            process.kill()


def end_marked(mark: str) -> None:
    import psutil

    def marked() -> list[int]:
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if psutil.Process(pid).environ().get(MARK) == mark:
                    found.append(pid)
        return found

    _kill_all(marked)


def remove_tree(folder: str | os.PathLike[str]) -> bool:
    """Remove a folder, including read-only files and folders. Returns whether it is gone."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *(files if sys.platform == "win32" else ())):
            if not os.path.islink(path := os.path.join(parent, name)):  # noqa: PTH114, PTH118
                with suppress(OSError):
                    os.chmod(path, stat.S_IRWXU)  # noqa: PTH101
    shutil.rmtree(folder, ignore_errors=True)
    return not os.path.lexists(folder)


def _kill_all(find: Callable[[], Iterable[int]]) -> None:
    """Looks again until none is left, since a process may start another just before it is killed."""
    import psutil

    for _ in range(_TRIES):
        has_killed = False
        for pid in find():
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                    process.kill()
                    has_killed = True
        if not has_killed:
            return
        time.sleep(_KILL_PAUSE_S)


def _clean(folders: list[str]) -> None:
    """Wait until ortmem has gone, and then kill its processes and remove its folders.

    Standard input has the id of each process that starts, and the negated id when it ends. It closes when ortmem does.
    """
    leaders: set[int] = set()
    for pid in map(int, sys.stdin):
        leaders = leaders | {pid} if pid > 0 else leaders - {-pid}
    for pid in leaders:
        end_tree(pid)
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
    end_marked(folders[0])
    for _ in range(_TRIES):  # a process may still write as it ends
        time.sleep(_REMOVE_PAUSE_S)
        if not (folders := [folder for folder in folders if not remove_tree(folder)]):
            return


def _adopt(command: list[str]) -> int:
    """Run a command as a subreaper, and return its status.

    Unlike `MARK`, this also finds a daemon that has cleared its environment.
    """
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        sys.stderr.write(f"{command[0]}: {error.strerror}\n")
        return _STATUS_NOT_FOUND
    while (ended := os.wait())[0] != child:
        pass
    with suppress(ChildProcessError):  # none is left
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                import psutil

                _kill_all(lambda: [each.pid for each in psutil.Process().children(recursive=True)])
                os.wait()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else _STATUS_SIGNAL_BASE - status


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    if sys.argv[2] == "adopt":
        sys.exit(_adopt(sys.argv[3:]))
    _clean(sys.argv[3:])
