"""The logic for macOS and Windows, with the answers that psutil and those systems document."""

import asyncio
import ctypes
import os
import time
from collections import namedtuple
from types import SimpleNamespace

import psutil
import pytest
from playwright.async_api import Error as PlaywrightError

from ortmem.measure import processes
from ortmem.util import macos, system, windows
from ortmem.verbs.app import AppRequest
from ortmem.verbs.record import window

PAGE, POOL = "CrRendererMain", "ThreadPoolForegroundWorker"


@pytest.fixture
def on(monkeypatch):
    def pretend(name):
        systems = {each: each == name for each in ("LINUX", "MACOS", "WINDOWS")}
        monkeypatch.setattr(system, "psutil", SimpleNamespace(**vars(psutil) | systems))

    return pretend


def threads_of_windows(monkeypatch, seconds):
    names = dict(enumerate([PAGE, POOL], 1))

    def describe(handle, name):
        name._obj.value = names[handle.value]

    def threads(_):
        return [SimpleNamespace(id=each, user_time=seconds(name), system_time=0) for each, name in names.items()]

    kernel = SimpleNamespace(
        OpenThread=lambda _, __, thread: thread, GetThreadDescription=describe, LocalFree=id, CloseHandle=id
    )
    monkeypatch.setattr(windows, "_kernel32", lambda: kernel)
    monkeypatch.setattr(psutil.Process, "threads", threads)


def threads_of_macos(monkeypatch, seconds):
    names = {0x7000: PAGE, 0x8000: POOL}

    def proc_pidinfo(_, flavor, handle, buffer, size):
        if flavor == 6:
            content = b"".join(each.to_bytes(8, "little") for each in names)
        else:
            assert (flavor, size) == (5, 112)
            name = names[handle.value]
            content = int(1e9 * seconds(name)).to_bytes(8, "little") + bytes(40) + name.encode()
        ctypes.memmove(buffer, content, len(content))
        return len(content)

    monkeypatch.setattr(macos, "_libproc", lambda: SimpleNamespace(proc_pidinfo=proc_pidinfo))


@pytest.mark.parametrize(("name", "fake"), [("WINDOWS", threads_of_windows), ("MACOS", threads_of_macos)])
@pytest.mark.parametrize("busy", [PAGE, POOL])
def test_a_busy_page_is_no_busy_compiler(on, monkeypatch, name, fake, busy):
    on(name)
    fake(monkeypatch, lambda thread: time.monotonic() if thread == busy else 0)
    monkeypatch.setattr(processes, "_QUIET_POLL_S", 0.005)
    monkeypatch.setattr(processes, "_used", lambda _: time.monotonic())
    assert asyncio.run(processes.wait_for_thread_pool(os.getpid(), 0.05)) == (busy == PAGE)


def test_private_memory_on_windows_is_not_the_working_set(on, monkeypatch):
    on("WINDOWS")
    memory = namedtuple("pmem", "rss vms wset private")(rss=300, vms=120, wset=300, private=120)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: memory)
    assert system.private_memory(os.getpid()) == 120


def test_on_windows_a_group_is_the_descendants_of_a_leader_that_has_ended(on, monkeypatch):
    now, killed = time.time(), []

    def process(pid, parent, began):
        return SimpleNamespace(pid=pid, info={"ppid": parent, "create_time": began}, kill=lambda: killed.append(pid))

    family = [process(12, 11, now + 2), process(11, 10, now + 1)]
    strangers = [process(20, 10, 0), process(21, 11, now), process(22, 1, now + 3), process(23, 10, None)]
    monkeypatch.setattr(psutil, "process_iter", lambda _: family + strangers)
    on("WINDOWS")
    system.kill_group(10)
    assert killed == [11, 12]


def test_a_command_for_windows_has_the_quotes_that_its_shells_take_off(on):
    on("WINDOWS")
    clicks = ["#go", 'ul > li:has-text("a b")', "li,a"]
    command = AppRequest.from_flags({"address": ["C:\\my site\\", "web\\dist"], "click": clicks}).as_command()
    assert command == (
        r'ortmem app "C:\my site\\" web\dist --click "#go" --click "ul > li:has-text(""a b"")" --click "li,a"'
    )


def test_record_opens_its_window_where_the_sandbox_is_refused(monkeypatch):
    tried = []

    async def launch(*, chromium_sandbox, **_):
        tried.append(chromium_sandbox)
        if chromium_sandbox:
            raise PlaywrightError("No usable sandbox!")
        context = SimpleNamespace(new_page=lambda: asyncio.sleep(0, "page"))
        return SimpleNamespace(new_context=lambda **_: asyncio.sleep(0, context))

    monkeypatch.setattr(system, "is_root", lambda: False)
    monkeypatch.setattr(window, "with_windows", lambda *_: "chromium")
    page = asyncio.run(window._open(SimpleNamespace(launch=launch, executable_path=""), None))
    assert (page, tried) == ("page", [True, False])
