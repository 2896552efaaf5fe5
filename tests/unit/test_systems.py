"""What differs on Windows, under a snap and with GTK 4, as far as it can be tried here."""

import ast
import asyncio
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from ortmem.measure.engines import webkit
from ortmem.measure.engines.chromium import snapshots
from ortmem.measure.engines.firefox import Firefox
from support import ROOT, linux_only, posix_only


def depends_on_the_system(call):
    """Whether a call opens text in the system's encoding, or writes it with the system's line ends."""
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    keywords = {each.arg for each in call.keywords}
    texts = [each.value for each in call.args if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    has_encoding = "encoding" in keywords or "utf-8" in texts
    if name in ("read_text", "write_text") and isinstance(call.func, ast.Attribute):
        return not has_encoding
    is_text_mode = any(set(text) <= set("rwax+") for text in texts) or (name == "fdopen" and not texts)
    if name in ("open", "fdopen") and is_text_mode:
        return not has_encoding
    return bool(keywords & {"text", "universal_newlines"}) and name in ("run", "Popen", "check_output")


def test_no_text_is_read_or_written_in_the_systems_encoding():
    files = [file for folder in ("harness", "packages/action") for file in (ROOT / folder).rglob("*.py")]
    calls = [
        (file, node) for file in files for node in ast.walk(ast.parse(file.read_bytes())) if type(node) is ast.Call
    ]
    assert [f"{file.name}:{call.lineno}" for file, call in calls if depends_on_the_system(call)] == []


@pytest.mark.parametrize("code", ["path.read_text()", "path.open('w')", "subprocess.run(x, text=True)"])
def test_the_check_of_that_can_fail(code):
    assert depends_on_the_system(ast.parse(code).body[0].value)


def test_a_heap_snapshot_is_saved_as_it_came_where_text_files_get_other_line_ends(tmp_path, monkeypatch):
    class Session:
        @contextmanager
        def listening(self, event, handler):
            self.handler = handler
            yield

        async def send(self, method):
            self.handler({"chunk": '{"nodes":[1,2\n,3]}'})

    real = Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, mode, **more: real(path, mode, **more, **{} if "b" in mode else {"newline": "\r\n"})
    )
    asyncio.run(snapshots.save(Session(), tmp_path / "heap"))
    assert (tmp_path / "heap").read_bytes() == b'{"nodes":[1,2\n,3]}'


@posix_only
def test_a_snap_gets_its_profile_where_it_can_read_it(tmp_path):
    (tmp_path / "snap").touch()
    (tmp_path / "linked").symlink_to(tmp_path / "snap")
    (tmp_path / "wrapper").write_text('#!/bin/sh\nexec /snap/bin/firefox "$@"\n')
    places = [Firefox.confined_to(str(path)) for path in (tmp_path / "linked", tmp_path / "wrapper", sys.executable)]
    assert places == [*[Path.home() / "snap/firefox/common"] * 2, None]


@linux_only
def test_webkit_is_asked_for_its_version_in_a_way_that_gtk_4_takes(tmp_path, monkeypatch):
    program = tmp_path / "MiniBrowser"
    program.write_text('#!/bin/sh\n[ "$*" = --version ] && [ -n "$DISPLAY" ] && echo WebKitGTK 2.50.6\n')
    program.chmod(0o755)
    monkeypatch.delenv("DISPLAY", raising=False)
    assert webkit.WebKit.describe(str(program)) == "WebKitGTK 2.50.6"
