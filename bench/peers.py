"""ortmem beside fuite and memlab: one page, one browser and its flags, and as many cycles for each."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.common import Row, served, tell
from bench.speed import ORTMEM, Cost, cost_of, ratio_row, turns_in_words, until_a_line
from ortmem.inputs.builds.fetch import fetch
from ortmem.inputs.models import generated
from ortmem.measure.engines.chromium.flags import flags_for
from ortmem.schema.refs import BuildRef
from ortmem.schema.trial import DEFAULT_WARMUP
from ortmem.util import cache

_PAGE = Path(__file__).parent / "peers_page"
_TRUTH = dict.fromkeys(("nothing", "ring"), "clean") | dict.fromkeys(
    ("session", "array", "megabyte", "list", "listener", "blob", "failed-create"), "leak"
)
_PACKAGES = ("fuite@5.0.9", "memlab@2.0.7")
_BROWSER = "ORTMEM_BENCH_PEERS_BROWSER"
_MEMLABS_FLAGS = (
    "--disable-notifications",
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
    "--enable-webgl",
)
"""memlab always gives these, so ortmem gets them too. Its flag for V8 is in quotes, and so has no effect."""
_STEPS = 21
_CYCLES = DEFAULT_WARMUP + _STEPS
"""A prime, as fuite wants. The ring of the page is full after half of them."""


class Answer(NamedTuple):
    verdict: str
    cost: Cost
    has_a_line: bool = False


def beside_fuite() -> Iterator[Row]:
    yield from _beside("fuite", _fuite)


def first_line_beside_fuite() -> Iterator[Row]:
    with _page() as url, tempfile.TemporaryDirectory() as folder:
        address = f"{url}?megabyte"
        command = [ORTMEM, "app", address, "--click", "#go", "--browser", _browser()]
        turns = [(_fuite(address, Path(folder)).cost, until_a_line(command)) for _ in range(3)]
    theirs, ours = (Cost(median(each.seconds for each in side), 0) for side in zip(*turns, strict=True))
    method = f"a leak of 1 MiB a step; fuite makes {_CYCLES} cycles; {turns_in_words(3)}"
    yield ratio_row("Default settings, to a named line, against fuite", ours, theirs, 1, method)


def beside_memlab() -> Iterator[Row]:
    yield from _beside("memlab", _memlab, _MEMLABS_FLAGS)


def _beside(name: str, peer: Callable[[str, Path], Answer], flags: Sequence[str] = ()) -> Iterator[Row]:
    ours, theirs = {}, {}
    with _page() as url:
        for case in _TRUTH:
            with tempfile.TemporaryDirectory() as folder:
                theirs[case] = peer(f"{url}?{case}", Path(folder))
                ours[case] = _ortmem(f"{url}?{case}", Path(folder), flags)
            told = (f"{each.verdict} in {each.cost.seconds:.1f} s" for each in (ours[case], theirs[case]))
            tell(f"{case}: ortmem says {next(told)}, and {name} {next(told)}")
    method = f"{_CYCLES} cycles on each side; one turn, which gives both time and verdict"
    own, other = (sum(side[case].verdict == truth for case, truth in _TRUTH.items()) for side in (ours, theirs))
    measured = f"{own} of {len(_TRUTH)}, and {name} {other}"
    yield Row(f"Right verdicts, beside {name}", "all", measured, own == len(_TRUTH), method)
    middle = (Cost(median(each.cost.seconds for each in side.values()), 0) for side in (ours, theirs))
    yield ratio_row(f"The median case, against {name}", next(middle), next(middle), 1, method)
    what = f"To a named line for a leak of 1 MiB a step, against {name}"
    row = ratio_row(what, ours["megabyte"].cost, theirs["megabyte"].cost, 1, method)
    yield row if ours["megabyte"].has_a_line else row._replace(measured="no line was named", met=False)


def _ortmem(url: str, folder: Path, flags: Sequence[str]) -> Answer:
    steps = ["--click", "#go", "--wait-for", "#done", "--steps", _STEPS, *(f"--browser-arg={flag}" for flag in flags)]
    cost = cost_of([ORTMEM, "app", url, *steps, "--browser", _browser(), "--out", folder / "out"], may_fail=True)
    (result,) = json.loads((folder / "out" / "summary.json").read_text())["results"]
    return Answer(result["verdict"], cost, any(cause["kept_at"] for cause in result["causes"]))


def _fuite(url: str, folder: Path) -> Answer:
    flags = [f"--browser-arg={flag}" for flag in ("--no-sandbox", *flags_for("webgpu"))]
    asked = ["--scenario", _PAGE / "fuite.mjs", "--iterations", _CYCLES, "--output", folder / "fuite.json"]
    cost = cost_of([*_peer("fuite", url), url, *asked, *flags])
    (test,) = json.loads((folder / "fuite.json").read_text())
    result = test["result"]
    return Answer("error" if result.get("failed") else "leak" if result["leaks"]["detected"] else "clean", cost)


def _memlab(url: str, folder: Path) -> Answer:
    """It takes no flags for the browser, so a script adds ortmem's."""
    browser = folder / "browser"
    browser.write_text(f'#!/bin/sh\nexec {shlex.quote(_browser())} "$@" {shlex.join(flags_for("webgpu"))}\n')
    browser.chmod(0o755)
    asked = ["run", "--scenario", _PAGE / "memlab.cjs", "--chromium-binary", browser, "--work-dir", folder / "work"]
    cost = cost_of([*_peer("memlab", url), *asked])
    found = "".join(file.read_text() for file in folder.rglob("leaks.txt"))
    return Answer("leak" if re.search(r"Similar leaks in this run", found) else "clean", cost)


def _peer(name: str, url: str) -> list[object]:
    def install(folder: Path) -> None:
        command = ["npm", "install", "--silent", "--no-audit", "--prefix", str(folder), *_PACKAGES]
        subprocess.run(command, env=os.environ | {"PUPPETEER_SKIP_DOWNLOAD": "1"}, check=True)

    program = cache.ensure("models", "bench-peers", install) / "node_modules" / ".bin" / name
    return ["env", f"PUPPETEER_EXECUTABLE_PATH={_browser()}", f"PEERS_URL={url}", f"PEERS_CYCLES={_CYCLES}", program]


def _browser() -> str:
    """fuite crashes Chromium 156, so all get Debian's 150. Only its libraries are installed; it lies in the cache."""

    def unpack(folder: Path) -> None:
        listed = subprocess.run(["apt-cache", "madison", "chromium-common"], capture_output=True, text=True, check=True)
        if not (version := re.search(r"\| (150\.\S+)", listed.stdout)):
            raise SystemExit(f"apt has no Chromium 150. Name one in {_BROWSER}.")
        packages = [f"{name}={version[1]}" for name in ("chromium-common", "chromium-headless-shell")]
        subprocess.run(["apt-get", "download", "-qq", *packages], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, folder], check=True)
            needs = subprocess.check_output(["dpkg-deb", "-f", package, "Depends"], text=True).strip().split(", ")
            libraries = [each for each in needs if each.startswith("lib")]
            sudo = ["sudo"] if os.geteuid() else []
            subprocess.run([*sudo, "apt-get", "satisfy", "-yqq", "--no-install-recommends", *libraries], check=True)
            package.unlink()

    if named := os.environ.get(_BROWSER):
        return named
    return str(cache.ensure("models", "bench-chromium-150", unpack) / "usr/lib/chromium/chromium-headless-shell")


@contextmanager
def _page() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(_PAGE, folder, dirs_exist_ok=True)
        build = fetch(BuildRef(version="1.22.0", kind="published"), "wasm").folder
        assert build
        for name in ("ort.wasm.min.js", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"):
            shutil.copy(build / name, folder)
        for name in ("matmul", "unknown-op"):
            shutil.copy(generated.path(name), Path(folder, f"{name}.onnx"))
        with served(Path(folder)) as url:
            yield url
