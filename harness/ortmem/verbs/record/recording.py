"""What a person did in the window, and the action file that repeats it. Pure."""

import re
import textwrap
from dataclasses import dataclass, field
from pathlib import PurePath
from urllib.parse import unquote_plus

from ortmem.util.text import Json

PASSWORD = "ORTMEM_PASSWORD"


@dataclass
class Recording:
    actions: list[tuple[Json, str]] = field(default_factory=list)
    """As Playwright's recorder has each, with its line of Python."""
    first_of_the_step: int | None = None
    passwords: set[str] = field(default_factory=set)
    """Every text that a password's field has had."""
    files: dict[str, bytes] = field(default_factory=dict)

    def action_added(self, _page: object, action: Json, code: str) -> None:
        if _is_the_persons(action, code):
            self.actions.append((action, textwrap.dedent(code).strip()))

    def action_updated(self, page: object, action: Json, code: str) -> None:
        """Each key that is typed replaces the last action."""
        if _is_the_persons(action, code) and len(self.actions) != self.first_of_the_step:
            del self.actions[-1:]
        self.action_added(page, action, code)

    def signal_added(self, _page: object, _signal: Json, code: str) -> None:
        """A popup or a dialog changes the last action's code."""
        self.actions[-1:] = [(last, textwrap.dedent(code).strip() or known) for last, known in self.actions[-1:]]

    @property
    def stages(self) -> tuple[list[tuple[Json, str]], list[tuple[Json, str]]]:
        """The set-up and the step. If nothing came after the set-up, that was the step."""
        first = self.first_of_the_step or 0
        return (self.actions[:first], self.actions[first:]) if self.actions[first:] else ([], self.actions)

    @property
    def secrets(self) -> dict[str, str]:
        """By each password that was typed, the environment variable that stands for it."""
        typed = dict.fromkeys(action["text"] for action, _ in self.actions if action.get("text") in self.passwords)
        return {text: PASSWORD + (f"_{number}" if number > 1 else "") for number, text in enumerate(typed, 1)}

    def as_python(self, files_folder: str) -> str:
        setup, step = (
            "\n".join(filter(None, (self._code(*each, files_folder) for each in stage))) for stage in self.stages
        )
        uses = {"os": "import os", "re": "import re", "Path": "from pathlib import Path"}
        imports = [line for name, line in uses.items() if re.search(rf"[( \[]{name}[.(]", setup + step)]
        functions = [
            f"def {name}(page):\n{textwrap.indent(body, '    ')}"
            for name, body in (("setup", setup), ("step", step))
            if body
        ]
        head = (
            '"""ortmem calls setup() once, and then step() again and again."""'
            if setup
            else '"""ortmem calls step() again and again."""'
        )
        return "\n\n\n".join(["\n\n".join(filter(None, [head, "\n".join(imports)])), *functions]) + "\n"

    def _code(self, action: Json, code: str, files_folder: str) -> str:
        if variable := self.secrets.get(action.get("text", "")):
            return f'{code.partition(".fill(")[0]}.fill(os.environ["{variable}"])'
        if action["name"] == "setInputFiles":
            paths = ", ".join(
                f"Path(__file__).parent / {files_folder + '/' + PurePath(name).name!r}" for name in action["files"]
            )
            return f"{code.partition('.set_input_files(')[0]}.set_input_files([{paths}])"
        # A form may put a password into the address that it goes to.
        return (
            ""
            if action["name"] == "navigate" and any(text in unquote_plus(action["url"]) for text in self.secrets)
            else code
        )


def _is_the_persons(action: Json, code: str) -> bool:
    return bool(code.strip()) and action.get("name") not in ("openPage", "closePage")
