"""What a build gets from the machine: variables, programs and the package managers' settings."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ortmem.util.secrets import masking, variables

_WITHHELD = re.compile(
    # These describe this shell, terminal or login. They differ from run to run, and a build cannot depend on what it
    # never sees.
    r"_|SHLVL|PWD|OLDPWD|COLUMNS|LINES|WINDOWID|STY|TMUX(_PANE)?|GPG_TTY|SSH_(CLIENT|CONNECTION|TTY|AGENT_PID)"
    r"|(I?TERM|XDG)_SESSION_ID|WT_SESSION|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|PYTEST_CURRENT_TEST"
    # In a git hook or a package's script, these point git and the package manager at the user's own tree.
    r"|GIT_(DIR|COMMON_DIR|INDEX_FILE|WORK_TREE|PREFIX|OBJECT_DIRECTORY)"
    r"|INIT_CWD|PROJECT_CWD|npm_config_local_prefix|npm_package_json"
)
_AGENT = "SSH_AUTH_SOCK"
"""A private dependency needs the SSH agent. Its path changes with each login, so it is left out of the cache key."""
_PROGRAMS = ("node", "npm", "pnpm", "yarn", "bun", "git")
_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", ".bunfig.toml")
_CREDENTIAL = re.compile(r"""(?i)(\w*(?:token|password|_auth|authident))["']?[ \t]*[=: ][ \t]*["']?([^\s"',}]+)""")
_NO_SCRIPTS = re.compile(r"^\s*ignore-scripts\s*=\s*true", re.MULTILINE)
_WORD = re.compile(r"""[^\s;&|()<>"'=]+""")
_DOWNLOADS = re.compile(r"\b(curl|wget|dlx)\b|@latest\b")


def for_a_build() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}


def in_folder(given: Mapping[str, str], folder: Path, top: Path) -> dict[str, str]:
    """The environment of a package's script: its PATH has each node_modules/.bin from `folder` up to `top`."""
    programs = [each / "node_modules" / ".bin" for each in (folder, *folder.parents) if each.is_relative_to(top)]
    return {**given, "PATH": os.pathsep.join([*map(str, programs), given.get("PATH", "")]), "PWD": str(folder)}


def state(command: str, root: Path) -> list[object]:
    """All the state of this machine that a build is known to depend on. It includes secrets."""
    programs = {name: _identity(name) for name in (*_PROGRAMS, *_WORD.findall(command)) if os.sep not in name}
    return [{name: value for name, value in for_a_build().items() if name != _AGENT}, programs, _settings([root])]


def outside_input(command: str) -> str | None:
    """Why a command's result may change although the project has not."""
    if _DOWNLOADS.search(command):
        return "the command downloads something"
    for word in _WORD.findall(command):
        path = os.path.expanduser(os.path.expandvars(word))  # noqa: PTH111 (it raises for no name)
        if os.path.isabs(path) and os.path.exists(path) and not re.match(r"/+$|/dev/", path):  # noqa: PTH110, PTH117
            return "the command names a file outside the copy"
    return None


def forbids_scripts(root: Path) -> bool:
    chosen = {name.lower(): value for name, value in os.environ.items()}.get("npm_config_ignore_scripts")
    return chosen == "true" if chosen else any(map(_NO_SCRIPTS.search, _settings([root])))


def hide_secrets(folders: Iterable[Path]) -> None:
    """Mask the values in these folders' `.env` files, and the package managers' tokens."""
    folders = set(folders)
    for folder in folders:
        masking.hide_variables(variables.in_env_files(folder))
    masking.hide_variables(pair for text in _settings(folders) for pair in _CREDENTIAL.findall(text))


def _identity(program: str) -> object:
    with suppress(OSError, ValueError):
        if found := shutil.which(program):
            path = Path(found).resolve()
            return [str(path), path.stat().st_size, path.stat().st_mtime_ns]
    return None


def _settings(folders: Iterable[Path]) -> list[str]:
    texts = []
    for path in (*(folder / name for folder in folders for name in _SETTINGS), *_settings_of_the_user()):
        with suppress(OSError):
            texts.append(path.read_text("utf-8", "replace"))
    return texts


def _settings_of_the_user() -> Iterator[Path]:
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (it raises for a user without one)
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    yield from (folder / name for folder in (home, config) for name in _SETTINGS)
    yield from (home / ".gitconfig", config / "git" / "config")
    for pnpm in (config / "pnpm", home / "Library/Preferences/pnpm", home / "AppData/Local/pnpm/config"):
        yield from (pnpm / "rc", pnpm / "config.yaml")
    if node := shutil.which("node"):
        yield Path(node).resolve().parent.parent / "etc" / "npmrc"
    for name, value in sorted(os.environ.items()):
        if name.lower() in ("npm_config_userconfig", "npm_config_globalconfig"):
            yield Path(value)
