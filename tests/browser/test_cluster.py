"""A sweep on a real Dask cluster on loopback."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest
from pytest import approx

import ortmem
from ortmem.inputs.models import generated
from support import COMMAND, PAGES, ROOT, browser_processes, real_files, survivors

DASK = [sys.executable, "-m", "dask"]


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address and two workers, each with an empty cache."""
    file, quiet = tmp_path / "scheduler.json", {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:

        def start(*arguments, **options):
            process = stack.enter_context(subprocess.Popen([*DASK, *arguments], **quiet, **options))
            stack.callback(process.kill)
            return process

        local = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            file,
        ]
        start("scheduler", *local, "--port", "0")
        workers = [
            start(
                "worker", *local, "--no-nanny", "--nthreads", "1", env={**os.environ, "ORTMEM_CACHE": tmp_path / name}
            )
            for name in ("cache-1", "cache-2")
        ]
        while not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"], workers


@pytest.mark.replayed
def test_a_cluster_matches_the_local_sweep_although_a_worker_is_killed(cluster, measure, tmp_path):
    address, workers = cluster
    files = tmp_path / "only here"
    (files / "dist").mkdir(parents=True)
    for name, content in real_files("1.14.0", "ort.min.js", "ort-wasm-simd.wasm").items():
        (files / "dist" / name).write_bytes(content)
    model = shutil.copy(generated.path("matmul"), files)
    shutil.copy(ROOT / "scenarios" / "cycle.mjs", files)
    (files / "w.mjs").write_text('export { step } from "./cycle.mjs";')
    local = measure(model, scenario=files / "w.mjs", ort=["1.13.1", files / "dist"], steps=4, explain=False)

    arguments = ["run", model, "--scenario", files / "w.mjs", "--ort", "1.13.1", "--ort", files / "dist"]
    more = ["--steps", "4", "--scheduler", address, "--json", "--out", tmp_path / "out"]
    with subprocess.Popen([*COMMAND, *arguments, *more], stdout=subprocess.PIPE) as client:
        while not (browsers := browser_processes(psutil.Process(workers[0].pid))):
            assert client.poll() is None
            time.sleep(0.02)
        shutil.rmtree(files)  # the workers, and the trial that has to run again, must do without
        workers[0].kill()
        remote = json.loads(client.stdout.read())["results"]

    assert [result["verdict"] for result in remote] == ["clean", "leak"]
    for here, there in zip(local, remote, strict=True):
        assert (there["trial"], there["verdict"], there["wasm_max"]) == (
            here["trial"],
            here["verdict"],
            here["wasm_max"],
        )
        assert there["leaks"] == approx(here["leaks"], abs=16)
        assert there["final"]["wasm_blocks"] == here["final"]["wasm_blocks"]
    assert not survivors(browsers)

    site = shutil.copytree(PAGES / "steps", tmp_path / "an application")
    asked = {
        "click": "#leaks",
        "warmup": 0,
        "steps": 1,
        "explain": False,
        "scheduler": address,
        "out": tmp_path / "app",
    }
    assert ortmem.app(site, **asked).to_dict()["results"][0]["final"]["array_buffers"] == approx(2**20, rel=0.1)
