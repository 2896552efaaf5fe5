"""A program that cleans up after an ortmem that was killed: `reaper.py FOLDER`, with process ids on standard input.

Once that input ends, it kills each process with its session, and removes the folder. It imports nothing of ortmem's.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress

_TRIES, _PAUSE_S = 20, 0.1


def main() -> None:
    for pid in [int(line) for line in sys.stdin]:
        with suppress(OSError):
            if sys.platform == "win32":
                os.kill(pid, signal.SIGTERM)
            else:
                os.killpg(pid, signal.SIGKILL)
    for _ in range(_TRIES):  # a process may still write as it ends
        time.sleep(_PAUSE_S)
        shutil.rmtree(sys.argv[1], ignore_errors=True)
        if not os.path.exists(sys.argv[1]):  # noqa: PTH110
            return


if __name__ == "__main__":
    main()
