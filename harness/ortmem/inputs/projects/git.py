"""Reads a user's repository. Nothing here writes to it."""

import os
import re
from pathlib import Path

from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.system import run_program

_TIMEOUT_S = 600


class Repository:
    def __init__(self, folder: Path) -> None:
        self.root = folder
        found = self._ask("rev-parse", "--show-toplevel")
        if found is None:
            raise InputError(f"{folder} is in no git repository. To bisect a package's versions, add --package NAME.")
        self.root = Path(found.strip())

    def commit(self, revision: str) -> str:
        found = self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        if found is None:
            hint = " For versions of a package, add --package NAME." if re.fullmatch(r"[\d.]+", revision) else ""
            raise InputError(f'There is no revision "{revision}" in {self.root}. See `git log --oneline`.{hint}')
        return found.strip()

    def between(self, first: str, last: str) -> list[str]:
        """Both included, the oldest first. A branch that was merged is one step."""
        if first == last:
            raise InputError(f"Both ends are {first[:7]}. Give two different revisions.")
        for older, newer in ((first, last), (last, first)):
            if self._ask("merge-base", "--is-ancestor", older, newer) is not None:
                line = self._ask("rev-list", "--first-parent", "--reverse", f"{older}..{newer}") or ""
                after = set((self._ask("rev-list", "--ancestry-path", f"{older}..{newer}") or "").split())
                return [older, *(commit for commit in line.split() if commit in after)]
        raise InputError(
            f"Neither of {first[:7]} and {last[:7]} comes from the other. Take their `git merge-base` as an end."
        )

    def about(self, commit: str) -> tuple[str, str]:
        """Its date and its subject."""
        date, _, subject = (self._ask("log", "-1", "--format=%cI %s", commit) or "").strip().partition(" ")
        return date, subject

    def ignored(self) -> list[Path]:
        """Files and folders, such as a model or `.env`, that a build needs and no commit has."""
        listed = self._ask("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") or ""
        return [self.root / name for name in listed.split("\0") if name]

    def check_out(self, commit: str, target: Path) -> None:
        """A clone that borrows the objects. Unlike a worktree, it leaves no trace in the repository."""
        cloning = ("clone", "--quiet", "--shared", "--no-checkout", str(self.root), str(target))
        if (
            self._ask(*cloning) is None
            or self._ask("-C", str(target), "checkout", "--quiet", "--detach", commit) is None
        ):
            raise UnavailableError(f"git could not check {commit[:7]} out into {target}. Try `git fsck`.")
        if (target / ".gitmodules").is_file():
            self._ask("-C", str(target), "submodule", "update", "--init", "--recursive", "--quiet")

    def _ask(self, *arguments: str) -> str | None:
        command = ["git", "--no-optional-locks", *arguments]
        done = run_program(
            command, _TIMEOUT_S, "git failed", "Install git.", cwd=self.root, env=without_git_variables()
        )
        return None if done.returncode else done.stdout


def without_git_variables() -> dict[str, str]:
    """In a hook, these point every git command at the user's own index."""
    return {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
