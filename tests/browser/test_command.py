"""The command line and the Python API, end to end."""

import json
import os
import shutil
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest

import ortmem
from ortmem.cli import progress
from ortmem.measure.engines.chromium import find
from ortmem.util.background import run_blocking
from support import COMMAND, PAGES, browser_processes, cli, first_news, posix_only, slow, static, survivors

QUICK = ["--ort", "1.13.1", "--steps", "4"]


def test_json_files_order_and_status(command, tmp_path):
    out = tmp_path / "rés ultats"
    done = command("run", "--ort", "1.20.1", "--ort", "v1.13", "--steps", 6, "--json", "--out", out)
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["format"]) == (1, 1)
    assert [(result["ort"], result["verdict"]) for result in summary["results"]] == [
        ("1.20.1", "leak"),
        ("1.13.1", "clean"),
    ]
    assert summary == json.loads((out / "summary.json").read_text()) == ortmem.load(out).to_dict()
    environment = summary["results"][1]["environment"]
    assert (environment["build"]["wasm"], environment["threads"]) == ("ort-wasm-simd.wasm", 1)
    assert environment["browser"].split()[-1][0].isdigit()

    samples = pd.read_csv(out / "samples.csv")
    assert list(samples.columns[:7]) == ["trial", "step", "phase", "time", "source", "meter", "value"]
    assert set(samples.trial) == {result["trial"] for result in summary["results"]}
    outside = {"js_heap", "array_buffers", "performance_memory", "renderer_rss"}
    assert outside <= set(samples[samples.phase == "load"].meter)
    assert "wasm_size" not in set(samples[samples.phase == "load"].meter)
    for phase in ("create", "run", "release"):
        assert outside | {"wasm_size", "wasm_live", "wasm_stack"} <= set(samples[samples.phase == phase].meter)

    before = (out / "summary.json").read_bytes()
    again = command("run", *QUICK, "--out", out)
    assert (again.returncode, again.stdout, (out / "summary.json").read_bytes()) == (2, "", before)
    assert "holds results already" in again.stderr


@pytest.mark.replayed
def test_the_table_and_exit_zero(command, tmp_path):
    done = command("run", "--ort", "1.12.1", "--ort", "1.20.1", "--steps", 6, "--exit-zero", "--verbose")
    assert done.returncode == 0
    assert [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("limit")] == [
        ["2.00", "GiB"],
        ["4.00", "GiB"],
    ]
    assert len(list(tmp_path.glob("reports/*/summary.json"))) == 1


@pytest.mark.replayed
def test_nothing_measured_is_125_and_text_stays_text(command, tmp_path):
    done = command("run", "--scenario", PAGES / "dying.mjs", "--param", "how=throw", *QUICK, "--exit-zero")
    assert done.returncode == 125
    assert "Step 3 failed: TypeError: [bold]planted[/bold]" in done.stdout


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("export async function step() {\n  let = = 1;\n}", "bäd one.mjs, line 2: SyntaxError"),
        ("export const stepp = () => {};", "has no step"),
        ("import './gone.mjs'; export const step = () => {};", "Not served: gone.mjs"),
    ],
)
def test_a_faulty_workload_is_bad_input(command, tmp_path, source, words):
    (tmp_path / "bäd one.mjs").write_text(source)
    done = command("run", "--scenario", "bäd one.mjs", *QUICK, "--json", "--out", "out")
    assert (done.returncode, done.stdout, (tmp_path / "out").exists()) == (2, "", False)
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_only_the_files_that_a_workload_names_are_served(measure, tmp_path):
    (tmp_path / "named.txt").write_text("yes")
    (tmp_path / "other.txt").write_text("no")
    (tmp_path / "w.mjs").write_text("""
        const status = async (url) => (await fetch(url)).status;
        export async function step() {
          throw { named: await status("./named.txt"), other: await status("other" + ".txt"), crossOriginIsolated };
        }""")
    (result,) = measure(scenario=tmp_path / "w.mjs", steps=20)
    assert result["error"].startswith('{"named":200,"other":404,"crossOriginIsolated":true}')


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, slow(signal.SIGTERM)])
def test_an_interrupt_keeps_finished_trials_and_leaves_no_browser(tmp_path, number):
    arguments = ["run", "--scenario", PAGES / "noisy.mjs", "--scenario", PAGES / "dying.mjs", "--param", "how=spin"]
    with subprocess.Popen(
        [*COMMAND, *arguments, *QUICK, "--out", tmp_path],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        first = first_news(process.stderr)
        time.sleep(1)
        started = browser_processes(psutil.Process(process.pid))
        os.killpg(process.pid, number)  # to the whole group, as a terminal or a job runner does
        told = process.stderr.read()
    assert "noisy on 1.13.1: clean" in first
    assert (process.returncode, told.strip()) == (130, f"ortmem: interrupted. 1 of 2 trials are in {tmp_path}.")
    assert list(ortmem.load(tmp_path).summary.scenario) == ["noisy"]
    assert "1 of 2 trials finished" in (tmp_path / "report.html").read_text()
    assert ortmem.load(tmp_path).exit_status == 130
    assert started
    assert not survivors(started)


@pytest.mark.own_browser
@pytest.mark.replayed
def test_frames_from_inside_a_running_loop(tmp_path, capsys):
    async def as_in_a_notebook():
        return ortmem.run(ort=["1.20.1", "1.13.1"], steps=6, out=tmp_path)

    results = run_blocking(as_in_a_notebook())
    assert list(results.summary.verdict) == ["leak", "clean"]
    assert results.summary["leaks.wasm_blocks"][0] == 6
    live = results.samples.query("ort == '1.13.1' and phase == 'step' and meter == 'wasm_live' and step >= 10")
    assert (len(live), live.value.nunique()) == (6, 1)
    assert (results.exit_status, capsys.readouterr().out) == (1, "")


@posix_only
@pytest.mark.own_browser
def test_a_whole_browser_makes_no_network_calls_and_runs_no_script_of_its_own(measure, tmp_path, playwright):
    # It has the most to ask for, and spare renderers to tell the page's own from.
    program = find.with_windows(None, playwright.chromium.executable_path)
    browser = tmp_path / "logging-browser"
    browser.write_text(
        f'#!/bin/sh\necho "$@" > {tmp_path}/flags\nexec "{program}" "$@" --log-net-log="{tmp_path}/net.json"\n'
    )
    browser.chmod(0o755)
    # Chrome 161 would judge the page for its reading mode a second after it has loaded.
    (tmp_path / "w.mjs").write_text("""export async function step(_, i) {
          if (i === 3) new Uint8Array(300 * 2 ** 20).fill(1).buffer.transfer(0);
          await new Promise((done) => setTimeout(done, i * i * 10));
        }""")
    (result,) = measure(scenario=tmp_path / "w.mjs", ort="1.13.1", browser=browser, warmup=3, steps=6)
    assert (result["verdict"], result["peak"]["renderer_rss"] > 300 * 2**20) == ("clean", True)
    assert (tmp_path / "flags").read_text().count("--disable-features=") == 1  # it heeds only the last
    log = json.loads((tmp_path / "net.json").read_text())
    names = {number: name for name, number in log["constants"]["logEventTypes"].items()}
    events = [(names[event["type"]], event.get("params", {})) for event in log["events"]]
    addresses = {params["address"] for name, params in events if name == "TCP_CONNECT_ATTEMPT" and "address" in params}
    assert {address.rpartition(":")[0] for address in addresses} == {"127.0.0.1"}
    assert not [name for name, _ in events if name in ("HOST_RESOLVER_MANAGER_JOB", "DNS_TRANSACTION")]


@pytest.mark.own_browser
def test_doctor_and_setup(command):
    done = command("doctor", "--json")
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    assert done.returncode == 0
    assert all(checks[name]["ok"] for name in ("browser", "wasm", "webgpu", "builds", "cache"))
    done = command("setup")
    assert (done.returncode, "Running:" in done.stdout) == (0, False)


@posix_only
def test_a_program_that_is_no_browser(command):
    for arguments in (["doctor"], ["run", *QUICK]):
        done = command(*arguments, "--browser", shutil.which("false"))
        assert done.returncode == 125
        assert "did not start" in done.stdout + done.stderr
        assert "Traceback" not in done.stderr


@posix_only
@pytest.mark.own_browser
def test_a_broken_browser_does_not_hide_one_that_works(measure, tmp_path, monkeypatch, playwright):
    (tmp_path / "chromium-browser").symlink_to(find.first_that_starts(playwright.chromium))
    stub = tmp_path / "chrome-headless-shell"
    stub.write_text("#!/bin/sh\necho 'requires the chromium snap to be installed' >&2\nexit 1\n")
    stub.chmod(0o755)
    monkeypatch.delenv("ORTMEM_BROWSER", raising=False)
    monkeypatch.setattr(find, "_PROGRAMS", (str(stub), str(tmp_path / "chromium-browser")))
    (result,) = measure(scenario=PAGES / "noisy.mjs", steps=3)
    assert (result["verdict"], result["environment"]["browser"].split()[0]) == ("clean", "chromium-browser")


@pytest.mark.own_browser
def test_a_browser_is_reached_over_a_port_where_the_system_has_no_pipes_for_it(measure, monkeypatch):
    monkeypatch.setattr("ortmem.measure.engines.chromium.process._HAS_PIPES", False)
    (result,) = measure(scenario=PAGES / "noisy.mjs", steps=3)
    assert (result["verdict"], result["peak"]["renderer_rss"] > 0) == ("clean", True)


def test_a_log_gets_a_line_now_and_then(command, monkeypatch):
    monkeypatch.setattr(progress, "_TELLING_INTERVAL_S", 0.1)
    done = command("run", "--scenario", PAGES / "dying.mjs", "--param", "how=pending", *QUICK, "--timeout", 2)
    assert "dying on 1.13.1: warm-up step 3 of 10" in done.stderr


def test_verbose_tells_launches_requests_and_steps_and_no_secret(tmp_path):
    (tmp_path / "index.html").write_text("<button onclick=\"fetch('gone.onnx?key=secret')\">Go</button>")
    with static(tmp_path) as url:
        flags = ["--click", "button", "--warmup", 0, "--steps", 2, "--verbose", "--json"]
        done = cli("app", f"{url}?token=secret", *flags, cwd=tmp_path)
    assert json.loads(done.stdout)["results"][0]["verdict"] == "error"
    for words in ("browser: started ", "/gone.onnx answered 404", "steps 1 to 1 of 2 took", "ended after 2 steps: all"):
        assert words in done.stderr
    assert "secret" not in done.stderr
