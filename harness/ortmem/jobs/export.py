"""A reproduction for a bug report: a folder that any static server can serve."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ortmem.inputs.builds import quirks
from ortmem.inputs.builds.fetch import Build
from ortmem.jobs.live_page import LivePage
from ortmem.measure.progress import Progress
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.titles import title
from ortmem.util import templates
from ortmem.util.errors import InputError, UnavailableError, explaining_os_errors
from ortmem.util.files import shipped, user_path
from ortmem.util.system import shell_join

MAX_TRIALS = 20
"""Each page has its own copy of the build and the model, which makes an export large."""
_PAGE = "index.html"


def export(trials: Sequence[ModelTrial], given: str | Path, progress: Progress) -> None:
    """Write a page for one trial, or a numbered folder for each of several. It appears whole or not at all."""
    if len(trials) > MAX_TRIALS:
        raise InputError(f"--export takes at most {MAX_TRIALS} trials, and these are {len(trials)}. Name fewer builds.")
    folder = user_path(given).resolve()
    with explaining_os_errors(f"Cannot export to {folder}", "Choose another folder.", UnavailableError):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not an empty folder. Give --export a new one.")
        names = [title(trial) for trial in trials]
        pages = [LivePage(trial, "./", names, number) for number, trial in enumerate(trials, 1)]
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as name:
            staging = Path(name)
            for number, (trial, page) in enumerate(zip(trials, pages, strict=True), 1):
                _write(trial, page, staging / str(number) if len(trials) > 1 else staging)
            if len(trials) > 1:
                listing = templates.render("live/list.html", names=names)
                (staging / _PAGE).write_text(listing, encoding="utf-8")
            for made in sorted(staging.iterdir(), key=lambda path: path.name == _PAGE):
                made.rename(folder / made.name)
    command = shell_join(["python3", "-m", "http.server", "--directory", str(given)])
    progress.tell(f"Exported to {given}. Any static server runs it, such as: {command}")


def _write(trial: ModelTrial, page: LivePage, folder: Path) -> None:
    needed = {f"ort/{name}" for name in _loaded_by(trial, page.build)}
    files = {name: path for name, path in page.site.files.items() if name in needed or not name.startswith("ort/")}
    if trial.threads > 1:
        files["isolate.js"] = shipped("web") / "live" / "isolate.js"
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
    for name, text in (page.site.texts | {_PAGE: page.render()}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _loaded_by(trial: ModelTrial, build: Build) -> set[str]:
    """The files that the trial's bundle loads, directly or not. Most of a build belongs to its other bundles."""
    found: set[str] = set()
    waiting = [quirks.bundle_file(trial.bundle, ending, build.files) for ending in ("js", "mjs")]
    while waiting and build.folder:
        if (name := waiting.pop()) and name not in found:
            found.add(name)
            if not name.endswith(".wasm"):
                script = (build.folder / name).read_bytes()
                waiting += [other for other in build.files if other.encode() in script]
    return found
