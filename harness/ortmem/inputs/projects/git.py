"""Reads a user's repository. Nothing here writes to it."""

import re
import shutil
import subprocess
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from ortmem.inputs.projects import environment
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.secrets import masking
from ortmem.util.system import run_program

_TIMEOUT_S = 600
_SHARED_SETTINGS = re.compile(
    r"(remote|submodule|lfs|filter|http|credential|url|protocol|user)\..*|extensions\.partialclone"
    r"|core\.(autocrlf|eol|symlinks|sshcommand|abbrev|longpaths)"
)
"""The git settings that a copy gets: where to fetch missing objects, and how to write files.

None points at the user's tree.
"""


class GitState(NamedTuple):
    """All that a copy's repository is given, and so all that a build can learn from git."""

    commit: str | None
    branch: str | None
    refs: str
    """A line for each, as in `packed-refs`."""
    shallow: str
    settings: list[tuple[str, str]]


class Repository:
    def __init__(self, folder: Path) -> None:
        self.root = folder
        done = self._run("rev-parse", "--show-toplevel")
        if done.returncode and "not a git repository (or any" in done.stderr:
            raise InputError(f"{folder} is in no git repository. To bisect a package's versions, add --package NAME.")
        if done.returncode:
            raise InputError(f"git cannot read the repository of {folder}:\n{masking.mask(done.stderr).strip()}")
        self.root = Path(done.stdout.rstrip("\n")).resolve()

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        """The repository that a folder is in. None if git would not work there for the user either."""
        try:
            return cls(folder) if shutil.which("git") else None
        except InputError:
            return None

    def find(self, revision: str) -> str | None:
        found = self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return found and found.strip()

    def commit(self, revision: str) -> str:
        if not (found := self.find(revision)):
            hint = " For versions of a package, add --package NAME." if re.fullmatch(r"[\d.]+", revision) else ""
            remedy = self._if_shallow or "See `git log --oneline`."
            raise InputError(f'There is no revision "{revision}" in {self.root}. {remedy}{hint}')
        return found

    def between(self, first: str, last: str) -> list[str]:
        """The commits from one end to the other, both included, oldest first. A merged branch counts as one commit."""
        if first == last:
            raise InputError(f"Both ends are {first[:7]}. Give two different revisions.")
        for older, newer in ((first, last), (last, first)):
            if self._ask("merge-base", "--is-ancestor", older, newer) is not None:
                line = self._read("rev-list", "--first-parent", "--reverse", f"{older}..{newer}")
                after = set(self._read("rev-list", "--ancestry-path", f"{older}..{newer}").split())
                return [older, *(commit for commit in line.split() if commit in after)]
        remedy = self._if_shallow or "Take their `git merge-base` as an end."
        raise InputError(f"Neither of {first[:7]} and {last[:7]} comes from the other. {remedy}")

    def about(self, commit: str) -> tuple[str, str]:
        """Its date and its subject."""
        date, _, subject = (self._ask("log", "-1", "--format=%cI %s", commit) or "").strip().partition(" ")
        return date, subject

    def files(self, *options: str) -> list[Path]:
        """What `git ls-files` lists with these options."""
        return [self.root / name for name in self._read("ls-files", "-z", *options).split("\0") if name]

    def tracks(self, folder: Path) -> bool:
        return bool(self.files("--", f":(literal){folder.relative_to(self.root).as_posix()}"))

    def submodules(self) -> dict[str, str]:
        """The commit of each, by its path."""
        entries = self._read("ls-files", "-z", "--stage").split("\0")
        return {each.partition("\t")[2]: each.split()[1] for each in entries if each.startswith("160000 ")}

    def ignored(self) -> list[Path]:
        """Files and folders that no commit has, those of submodules too."""
        inner = [Repository(self.root / name) for name in self.submodules() if (self.root / name / ".git").exists()]
        own = self.files("--others", "--ignored", "--exclude-standard", "--directory")
        return own + [path for each in inner for path in each.ignored()]

    def own_path(self, name: str) -> Path:
        """The path of a file that is usually in `.git`. In a linked worktree or a submodule it lies elsewhere."""
        return (self.root / self._read("rev-parse", "--git-path", name).rstrip("\n")).resolve()

    def state(self, commit: str | None) -> GitState:
        """At a commit, or as it is now. A commit has only its own tags, so later work does not change its build."""
        refs = ["--merged", commit, "refs/tags"] if commit else ["refs/heads", "refs/remotes", "refs/tags"]
        entries = [each.partition("\n") for each in self._read("config", "--local", "--includes", "-lz").split("\0")]
        shallow = self.own_path("shallow")
        return GitState(
            commit=commit or self.find("HEAD"),
            branch=None if commit else (self._ask("symbolic-ref", "--quiet", "HEAD") or "").strip() or None,
            refs=self._read("for-each-ref", "--format=%(objectname) %(refname)", *refs),
            shallow=shallow.read_text("utf-8") if shallow.is_file() else "",
            settings=[
                (key, value if has else "true") for key, has, value in entries if _SHARED_SETTINGS.fullmatch(key)
            ],
        )

    @cached_property
    def _if_shallow(self) -> str | None:
        if not self.own_path("shallow").is_file():
            return None
        return "This clone is shallow. Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."

    def _read(self, *arguments: str) -> str:
        if (done := self._run(*arguments)).returncode:
            raise UnavailableError(f"`git {arguments[0]}` failed in {self.root}:\n{masking.mask(done.stderr).strip()}")
        return done.stdout

    def _ask(self, *arguments: str) -> str | None:
        done = self._run(*arguments)
        return None if done.returncode else done.stdout

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        # Without GIT_NO_LAZY_FETCH, asking a partial clone for a commit that it lacks would download into it.
        variables = environment.for_a_build() | {"LC_ALL": "C", "GIT_NO_LAZY_FETCH": "1"}
        command = ["git", "--no-optional-locks", *arguments]
        return run_program(command, _TIMEOUT_S, "git failed", "Install git.", cwd=self.root, env=variables)
