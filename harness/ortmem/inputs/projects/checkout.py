"""Gives a copy a repository of its own, which borrows the objects of the user's and leaves no trace there.

`git clone --shared` cannot do this. It loses the remote that a partial clone, Git LFS and a relative submodule address
depend on, and borrows nothing from a shallow clone.
"""

import json
import os
from pathlib import Path

from ortmem.inputs.projects.build_folder import BuildFolder, CommandError
from ortmem.inputs.projects.git import GitState, Repository
from ortmem.util.errors import UnavailableError

_SHA256_DIGITS = 64
_LFS_FILTER = ("-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.clean=git-lfs clean -- %f")
"""Without these, `git lfs pull` writes no file for a user who never ran `git lfs install`."""


def attach(repository: Repository, state: GitState, target: Path, place: BuildFolder) -> None:
    """For a copy of the working tree, so that git works in its build."""
    _borrow(repository, state, target, place)
    if state.commit:
        _git(place, target, "read the repository", "Check that `git status` works.", "read-tree", state.commit)


def check_out(repository: Repository, state: GitState, target: Path, place: BuildFolder) -> None:
    """Check out a commit with its submodules and Git LFS files. Raises `UnavailableError` if any cannot be fetched."""
    commit = str(state.commit)
    _borrow(repository, state, target, place)
    remedy = "A partial clone fetches a commit's files from its remote, so check that `git fetch` works."
    is_partial = any(key.endswith((".promisor", ".partialclone")) for key, _ in state.settings)
    remedy = remedy if is_partial else "Check that you can check it out yourself."
    _git(
        place, target, f"check out {commit[:7]}", remedy, "read-tree", "--reset", "-u", commit, GIT_LFS_SKIP_SMUDGE="1"
    )
    copy = Repository(target)
    if copy.files(":(attr:filter=lfs)") and os.environ.get("GIT_LFS_SKIP_SMUDGE", "0") in ("", "0", "false"):
        remedy = "Install Git LFS and run `git lfs fetch --all`. If no build needs them, set GIT_LFS_SKIP_SMUDGE=1."
        _git(place, target, f"get the Git LFS files of {commit[:7]}", remedy, *_LFS_FILTER, "lfs", "pull")
    for name, wanted in copy.submodules().items():
        own = Repository.around(repository.root / name) if (repository.root / name / ".git").exists() else None
        if own and own.find(wanted):
            check_out(own, own.state(wanted), target / name, place)
        elif (target / ".gitmodules").is_file():
            remedy = (
                "Run `git submodule update --init --recursive`, and `git fetch` in the submodule. "
                "If no build needs it, run `git config submodule.NAME.update none`."
            )
            updating = ("submodule", "update", "--init", "--recursive", "--", name)
            _git(place, target, f"get the submodule {name} of {commit[:7]}", remedy, *updating)


def _borrow(repository: Repository, state: GitState, target: Path, place: BuildFolder) -> None:
    target.mkdir(parents=True, exist_ok=True)
    hashing = ["--object-format=sha256"] if len(state.commit or "") == _SHA256_DIGITS else []
    starting = ("init", "--quiet", "--template=", *hashing)
    _git(place, target, "make a repository", "Check git's settings.", *starting, GIT_DEFAULT_REF_FORMAT="files")
    own = target / ".git"
    files = {
        "objects/info/alternates": f"{repository.own_path('objects').as_posix()}\n",  # Git LFS follows this too
        "packed-refs": state.refs,
        "shallow": state.shallow,
        "HEAD": f"ref: {state.branch}\n" if state.branch else f"{state.commit}\n",
        "config": (own / "config").read_text("utf-8")
        + "".join(_setting(*each, repository.root) for each in state.settings),
    }
    for name in filter(files.get, files):
        (own / name).write_bytes(files[name].encode())


def _setting(key: str, value: str, root: Path) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    if section == "remote" and name == "url" and ":" not in value:  # a folder, perhaps relative to the repository
        value = (root / os.path.expanduser(value)).resolve().as_posix()  # noqa: PTH111
    if key == "lfs.storage":  # downloads must not go into the user's store
        return ""
    heading = f"{section} {json.dumps(subsection, ensure_ascii=False)}" if subsection else section
    return f"[{heading}]\n\t{name} = {json.dumps(value, ensure_ascii=False)}\n"


def _git(place: BuildFolder, folder: Path, aim: str, remedy: str, *arguments: str, **variables: str) -> None:
    command = ["git", "-c", "core.hooksPath=.git/hooks", *arguments]  # the user's hooks are not for a copy
    try:
        place.run("git", command, folder, GIT_TERMINAL_PROMPT="0", **variables)
    except CommandError as error:
        raise UnavailableError(f"git could not {aim}:\n{error.last_lines}\n{remedy}") from error
