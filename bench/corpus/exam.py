"""Runs ortmem on one form of one page, and holds its result against the truth and against a bare script."""

import json
import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.corpus.packages import HERE, Form, Package, Truth, truth_of
from bench.corpus.plain import TIMEOUT_S, address_of, bare_run
from ortmem.schema.trial import DEFAULT_WARMUP
from ortmem.util.text import Json

TIME_CAP_S = 180
VERDICTS = ("clean", "leak", "inconclusive")
"""Any other outcome means that the page did not work under ortmem."""


@dataclass(frozen=True)
class Outcome:
    package: Package
    form: Form
    truth: Truth
    result: Json
    """As in summary.json. If ortmem gave none, it has only a `verdict` that says why."""
    has_same_answers: bool = False
    seconds: float = 0
    bare_seconds: float = 0
    own_runs: float = 0
    """The runs of models in a measured step, as the page has counted them."""

    @property
    def model_runs(self) -> float:
        return float(sum(each["per_step"] for each in self.result.get("model_runs") or ()))

    @property
    def verdict(self) -> str:
        return str(self.result["verdict"])

    @property
    def is_broken(self) -> bool:
        has_same_runs = math.isclose(self.model_runs, self.own_runs, abs_tol=0.01)
        return self.verdict not in VERDICTS or not self.has_same_answers or not has_same_runs

    @property
    def bytes_per_step(self) -> float:
        return float(sum(cause["bytes_per_step"] or 0 for cause in self.result.get("causes", [])))

    @property
    def line(self) -> str:
        """Whether the first cause names a marked line, as where the memory is kept or where it is made."""
        causes = self.result.get("causes", [])
        places = [place for cause in causes[:1] for place in (cause["kept_at"], *cause["made_at"][:1]) if place]
        marked = {(self.package.script.name, number) for number in self.package.lines_to_blame}
        is_right = any((Path(place["file"]).name, place["line"]) in marked for place in places)
        return "right" if is_right else "wrong" if places else "none"


def examine(package: Package, form: Form, folder: Path, steps: int, cap: float = TIME_CAP_S) -> Outcome:
    """ortmem's results go to `folder`, with what it printed and the answers of both runs."""
    folder.mkdir(parents=True)
    with address_of(package, form) as url:
        began = time.perf_counter()
        result = _run_ortmem(url, folder, steps, cap)
        seconds = time.perf_counter() - began
        saved = folder / "answers.json"
        told = json.loads(saved.read_text()) if saved.exists() else {"answers": [], "runs": []}
        answers = told["answers"]
        # Tracing a leak takes more steps. Their answers are compared too, but the bare script is not timed on them.
        timed = DEFAULT_WARMUP + steps
        bare = bare_run(url, max(timed, len(answers)))
    (folder / "bare-answers.json").write_text(json.dumps(bare.answers))
    is_same = len(answers) >= DEFAULT_WARMUP + result.get("steps", 0) and answers == bare.answers[: len(answers)]
    times, own_runs = (seconds, bare.seconds[timed - 1]), sum(told["runs"][DEFAULT_WARMUP:timed]) / steps
    return Outcome(package, form, truth_of(package, form), result, is_same, *times, own_runs)


def _run_ortmem(url: str, folder: Path, steps: int, cap: float) -> Json:
    flags = ["--action", HERE / "action.py", "--steps", steps, "--timeout", TIMEOUT_S, "--out", folder / "results"]
    command = [sys.executable, "-m", "ortmem", "app", url, *map(str, flags), "--exit-zero"]
    environment = os.environ | {"CORPUS_ANSWERS": str(folder / "answers.json")}
    with (folder / "output.txt").open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            process.wait(cap)
        except subprocess.TimeoutExpired:
            return {"verdict": f"over {cap:g} s"}
        finally:
            if process.poll() is None:
                _end_with_children(process)
    summary = folder / "results" / "summary.json"
    results = json.loads(summary.read_text())["results"] if summary.exists() else []
    return dict(results[0]) if results else {"verdict": f"exit {process.returncode}"}


def _end_with_children(process: "subprocess.Popen[bytes]") -> None:
    """A browser that was left running would slow every later row."""
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    process.kill()
    process.wait()
