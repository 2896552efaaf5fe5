"""Finding and installing a browser, and the memory that a container leaves."""

import asyncio
import ctypes
import os
import struct
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ortmem import UnavailableError
from ortmem.jobs.local import jobs_that_fit
from ortmem.measure.engines import install
from ortmem.measure.engines.chromium import find
from ortmem.measure.targets.application import bridge
from ortmem.util import macos, system
from ortmem.util.background import run_blocking
from ortmem.util.units import GIB


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A PATH with only the programs that the test puts there."""
    if os.name != "posix":
        pytest.skip("the programs are shell scripts")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("ORTMEM_BROWSER", raising=False)
    monkeypatch.setattr(find, "_MAC_APPS", ())

    def add(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return str(tmp_path / name)

    return add


def test_the_order_in_which_browsers_are_tried(programs, tmp_path, monkeypatch):
    playwrights = str(tmp_path / "playwrights")
    with pytest.raises(UnavailableError, match="ortmem setup"):
        find.candidates(None, playwrights)
    found = list(
        map(programs, ["chromium-headless-shell", "chromium", "google-chrome", "microsoft-edge", "playwrights"])
    )
    assert find.candidates(None, playwrights) == found
    monkeypatch.setenv("ORTMEM_BROWSER", programs("from-environment"))
    assert find.candidates(None, playwrights) == [str(tmp_path / "from-environment")]
    assert find.candidates(programs("from-flag"), playwrights) == [str(tmp_path / "from-flag")]


def test_a_browser_in_this_folder_is_not_looked_up_on_the_path(programs, tmp_path, monkeypatch):
    on_path = programs("chromium")
    (tmp_path / "here").mkdir()
    here = programs("here/chromium")
    monkeypatch.chdir(tmp_path / "here")
    assert (find.named_browser("./chromium"), find.named_browser(Path("chromium")), find.named_browser("chromium")) == (
        here,
        here,
        on_path,
    )


def test_setup_falls_back_to_the_systems_package_and_says_so(programs, tmp_path, monkeypatch):
    monkeypatch.setattr(install.sys, "executable", programs("python", "exit 1"))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    programs("sudo", '"$@"')
    programs("apt-get", f'[ "$1" = install ] && : > "{tmp_path}/installed"; exit 0')
    told = []
    assert install.install((tmp_path / "installed").exists, told.append)
    assert "playwright install" in told[0]
    assert told[-1] == "Running: sudo apt-get install -y --no-install-recommends chromium-headless-shell"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/memory.max": "1000", "a/memory.current": "700", "a/memory.stat": "inactive_file 100"}),
        (
            "4:memory:/docker/gone",
            {
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.usage_in_bytes": "700",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 100",
            },
        ),
    ],
)
def test_a_containers_limit_counts(tmp_path, membership, files):
    for name, text in {**files, "cgroup": membership, "a/b/memory.max": "max"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert system.container_headroom(tmp_path / "cgroup", tmp_path) == [400]


def test_jobs_are_held_to_the_free_memory(make_trial):
    unlimited, limited = [make_trial()] * 8, [make_trial(max_memory=4 * GIB)] * 8
    assert [jobs_that_fit(unlimited, 4, room * GIB) for room in (0, 2, 64)] == [1, 2, 4]
    assert jobs_that_fit(limited, 4, 9 * GIB) == 2


def test_peaks_are_polled_where_the_kernel_keeps_none(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "_PROC", tmp_path)
    meter = system.ProcessMeter(os.getpid())
    held = b"x" * 2**27
    meter.poll()
    del held
    rss, peak = meter.read()
    assert not meter.exact_peaks
    assert peak - rss > 2**26
    assert meter.read()[1] < peak


def test_on_macos_a_process_is_metered_by_its_footprint(tmp_path, monkeypatch):
    def proc_pid_rusage(pid, flavour, info):
        # A UUID and ten numbers, of which the seventh is the resident size and the eighth the footprint.
        ctypes.memmove(info, struct.pack("16x10Q", *range(101, 111)), 96)
        return 0 if (pid, flavour) == (os.getpid(), 0) else -1

    monkeypatch.setattr(system, "_PROC", tmp_path)
    monkeypatch.setattr(system.psutil, "MACOS", True)
    monkeypatch.setattr(macos, "_libproc", lambda: SimpleNamespace(proc_pid_rusage=proc_pid_rusage))
    assert system.ProcessMeter(os.getpid()).read() == (108, 108)


def test_processes_start_under_a_policy_whose_loops_cannot_start_any(monkeypatch):
    class NotebookLoop(asyncio.SelectorEventLoop):
        async def _make_subprocess_transport(self, *_, **__):
            raise NotImplementedError

    async def start():
        return await (await asyncio.create_subprocess_exec(sys.executable, "-c", "exit(7)")).wait()

    monkeypatch.setattr(asyncio.events, "new_event_loop", NotebookLoop)
    assert run_blocking(start()) == 7


def test_a_playwright_without_its_private_names_is_explained():
    async def nothing():
        pass

    with pytest.raises(UnavailableError, match=r"lacks `_impl_obj`.*pip install"):
        bridge.twin(object, object())
    with pytest.raises(UnavailableError, match="lacks `_loop`"):
        bridge.Bridge().run(object(), nothing())
