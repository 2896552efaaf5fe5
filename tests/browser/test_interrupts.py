"""What each verb leaves when it is interrupted."""

import os
import signal
import subprocess
import time

import psutil
import pytest

import ortmem
from support import COMMAND, linux_only, posix_only, slow, survivors

pytestmark = posix_only


@pytest.fixture
def interrupt(tmp_path):
    """Runs a command until `is_due` says so. Checks what holds for every verb, and gives the summary."""

    def run(arguments, is_due):
        out = tmp_path / "out"
        with subprocess.Popen(
            [*COMMAND, *map(str, arguments), "--out", out], stderr=subprocess.PIPE, text=True
        ) as process:
            while not is_due(out):
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGTERM)
            told = process.stderr.read()
        assert (process.returncode, told.splitlines()[-1]) == (
            130,
            f"ortmem: interrupted. What was measured so far is in {out}.",
        )
        assert "<h1>Incomplete: " in (out / "report.html").read_text()
        assert ortmem.load(out).exit_status == 130
        return ortmem.load(out).to_dict()

    return run


def has_a_trial(out):
    return any(out.glob("trials/*.json"))


def test_an_end_while_the_driver_starts_leaves_nothing_running(tmp_path):
    with psutil.Popen([*COMMAND, "run"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not (children := process.children()):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGTERM)
        told = process.stderr.read()
    # Under `python -m`, an interrupt inside an import's `exec` has Python end by SIGINT, which a shell shows as 130.
    in_a_shell = 130 if process.returncode == -signal.SIGINT else process.returncode
    assert (in_a_shell, "Traceback" in told) == (130, False), told
    assert not psutil.wait_procs(children, timeout=5)[1]


def test_a_bisect(interrupt):
    summary = interrupt(["bisect", "--good", "1.13.1", "--bad", "1.20.1", "--steps", 4], has_a_trial)
    assert (summary["results"][0]["verdict"], "outcome" in summary) == ("clean", False)


def test_a_profile(interrupt):
    arguments = ["profile", "--scenario", "steady-state", "--ort", "1.13.1", "--steps", 4]
    (result,) = interrupt(arguments, lambda out: has_a_trial(out) and not time.sleep(0.3))["results"]
    assert (result["profile"], result["findings"][-1].split(".")[0]) == (None, "Not measured: stacks and latency")


def test_an_application_keeps_its_samples(interrupt, site, tmp_path):
    (tmp_path / "act.py").write_text(
        "import itertools, pathlib\nsteps = itertools.count()\ndef step(page):\n    page.click('#array')\n"
        f"    if next(steps) == 16: pathlib.Path({str(tmp_path / 'due')!r}).touch()\n"
    )
    arguments = ["app", site, "--action", tmp_path / "act.py", "--steps", 1000]
    (result,) = interrupt(arguments, lambda _: (tmp_path / "due").exists())["results"]
    assert (result["verdict"], list(result["leaks"])) == ("inconclusive", ["js_heap"])
    assert result["findings"][0].startswith("Interrupted after 1")


@linux_only
@pytest.mark.parametrize(
    ("engine", "name"),
    [
        slow("firefox", "SIGKILL"),
        ("webkit", "SIGHUP"),
        slow("firefox", "SIGHUP"),
        slow("webkit", "SIGKILL"),
        slow("chromium", "SIGHUP"),
        ("chromium", "SIGKILL"),
    ],
)
def test_a_hang_up_or_a_kill_leaves_no_process_and_no_folder(mirror, tmp_path, engine, name):
    (tmp_path / "w.mjs").write_text(f'export const step = (_, i) => i > 12 && fetch("{mirror.url}/now");')
    (tmp_path / "temporary").mkdir()
    mirror.files["/now"] = b""
    command = [*COMMAND, "run", "--scenario", "w.mjs", "--ort", "1.31.1", "--engine", engine, "--steps", "999999"]
    terminal, its_end = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    variables = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    command = ["env", "--default-signal=HUP", *command]  # nohup would pass on that it is ignored
    with psutil.Popen(
        [*command, "--out", "out"], cwd=tmp_path, env=variables, start_new_session=True, **streams
    ) as job:
        os.close(its_end)
        while not mirror.requests:
            assert job.poll() is None
            os.read(terminal, 2**16)
        family = job.children(recursive=True)
        os.close(terminal)
        if name == "SIGHUP":  # as a shell passes it on to the whole job
            os.killpg(job.pid, signal.SIGHUP)
        else:
            job.kill()
    assert survivors(family) == []
    assert list((tmp_path / "temporary").iterdir()) == []
    if name == "SIGHUP":
        (result,) = ortmem.load(tmp_path / "out").to_dict()["results"]
        assert (job.returncode, result["findings"][0].startswith("Interrupted after")) == (130, True)
