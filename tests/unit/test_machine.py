"""Finding and installing a browser, and the memory that a container leaves."""

import os
from types import SimpleNamespace

import pytest

from ortmem import UnavailableError
from ortmem.benches import jobs_that_fit
from ortmem.browser import find, install, system
from ortmem.units import GIB


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A PATH with only the programs that the test puts there."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("ORTMEM_BROWSER", raising=False)
    monkeypatch.setattr(find, "_MAC_APPS", ())

    def add(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return str(tmp_path / name)

    return add


def test_the_order_in_which_a_browser_is_found(programs, tmp_path, monkeypatch):
    playwright = SimpleNamespace(executable_path=str(tmp_path / "playwrights"))
    with pytest.raises(UnavailableError, match="ortmem setup"):
        find.find(None, playwright)
    for name in ("playwrights", "microsoft-edge", "google-chrome", "chromium", "chromium-headless-shell"):
        assert programs(name) == find.find(None, playwright)
    monkeypatch.setenv("ORTMEM_BROWSER", programs("from-environment"))
    assert find.find(None, playwright).endswith("from-environment")
    assert find.find(programs("from-flag"), playwright).endswith("from-flag")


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
