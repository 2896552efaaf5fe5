"""What a person did in the window, and the action file that repeats it. This module does no I/O."""

import json
import re
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote_plus

from ortmem.util.secrets.masking import without_queries
from ortmem.util.secrets.variables import SHORTEST_SECRET
from ortmem.util.text import Json

_PASSWORD = "ORTMEM_PASSWORD"
_TEXT = "ORTMEM_TEXT"
_QUERY = "ORTMEM_TEXT_QUERY"
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')


class Variable(NamedTuple):
    name: str
    purpose: str


@dataclass
class Recording:
    actions: list[tuple[Json, str]] = field(default_factory=list)
    """Each action as Playwright's recorder reports it, with its line of Python."""
    first_of_the_step: int | None = None
    passwords: set[str] = field(default_factory=set)
    """Every text that a password's field has had."""
    files: dict[str, bytes] = field(default_factory=dict)
    keeps_text: bool = False
    """Only passwords are left out of the file."""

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
    def secrets(self) -> dict[str, Variable]:
        """By each text that is left out of the file, the environment variable that stands for it."""
        found: dict[str, Variable] = {}
        numbers: Counter[str] = Counter()
        for action, code in (each for each in self.actions if not self._is_dropped(each[0])):
            text, name, purpose = self._outside_text(action, code)
            if text and text not in found and (name == _PASSWORD or not self.keeps_text):
                numbers[name] += 1
                found[text] = Variable(name + (f"_{numbers[name]}" if numbers[name] > 1 else ""), purpose)
        return found

    def _outside_text(self, action: Json, code: str) -> tuple[str, str, str]:
        """Return the text that the person entered in an action, the name of the variable for it, and a description."""
        if action["name"] == "navigate":
            return _query_of(action["url"]), _QUERY, f"what followed {without_queries(action['url'])}"
        text = action.get("text", "")
        return text, _PASSWORD if text in self.passwords else _TEXT, f"the text for {code.partition('.fill(')[0]}"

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
        if self._is_dropped(action):
            return ""
        if action["name"] == "navigate":
            url = without_queries(action["url"]) + _query_of(action["url"])  # which drops its login
            code = _STRING.sub(
                lambda _: json.dumps(url, ensure_ascii=False),
                code,
                count=1,
            )
        if variable := self.secrets.get(action.get("text", "")):
            return f'{self._without_secrets(code.partition(".fill(")[0])}.fill(os.environ["{variable.name}"])'
        code = self._without_secrets(code)
        if action["name"] == "setInputFiles":
            paths = ", ".join(
                f"Path(__file__).parent / {files_folder + '/' + PurePath(name).name!r}" for name in action["files"]
            )
            return f"{code.partition('.set_input_files(')[0]}.set_input_files([{paths}])"
        return code

    def _is_dropped(self, action: Json) -> bool:
        """Whether to drop a navigation because a form put a password in its address.

        Submitting the form goes there anyway.
        """
        typed = (each["text"] for each, _ in self.actions if each.get("text") in self.passwords)
        return action["name"] == "navigate" and any(text in unquote_plus(action["url"]) for text in typed)

    def _without_secrets(self, code: str) -> str:
        """A later action may find its element by a text that was typed, which the page has shown."""
        escaped = {
            json.dumps(text, ensure_ascii=False)[1:-1]: variable.name
            for text, variable in self.secrets.items()
            if len(text) >= SHORTEST_SECRET
        }
        pattern = "|".join(map(re.escape, sorted(escaped, key=len, reverse=True)))

        def joined(string: re.Match[str]) -> str:
            parts = re.split(f"({pattern})", string[0][1:-1])
            pieces = [f'os.environ["{escaped[part]}"]' if part in escaped else f'"{part}"' for part in parts if part]
            return " + ".join(pieces) or '""'

        return _STRING.sub(joined, code) if escaped else code


def _query_of(url: str) -> str:
    """An address's query and fragment."""
    return url.removeprefix(re.split("[?#]", url)[0])


def _is_the_persons(action: Json, code: str) -> bool:
    return bool(code.strip()) and action.get("name") not in ("openPage", "closePage")
