"""A request's flags as they may be written down: with `{env:NAME}` in place of what could be a secret."""

import re
from collections.abc import Mapping
from typing import Any

from ortmem.util import urls
from ortmem.util.secrets.variables import PLACEHOLDER, command_with_placeholders, name_for, placeholder

_ADDRESS = re.compile(r"([^?#]*)(?:\?([^#]*))?(?:#(.*))?", re.DOTALL)


class Placeholders:
    """Chooses the variables for one request. `prefix` sets them apart from those of another."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._names: dict[str, str] = {}
        self.purposes: dict[str, str] = {}
        """By variable, what it has to hold."""

    def in_flags(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Put placeholders in typed text, in an address's query and fragment, and in the assignments of commands."""
        found = dict(values)
        if typed := values.get("fill"):
            pairs = typed.items() if isinstance(typed, Mapping) else typed
            replaced = [(selector, self._for_typed(selector, text)) for selector, text in pairs]
            found["fill"] = dict(replaced) if isinstance(typed, Mapping) else replaced
        if gestures := values.get("do"):
            found["do"] = [
                {**each, "text": self._for_typed(each["fill"], each["text"])} if "text" in each else each
                for each in gestures
            ]
        for name in values.keys() & {"address", "app", "page"}:
            given = values[name]
            found[name] = (
                list(map(self.in_address, given)) if isinstance(given, list | tuple) else self.in_address(given)
            )
        for flag in ("build", "serve"):
            if command := values.get(flag):
                found[flag] = command_with_placeholders(command)
                added = [name for name in PLACEHOLDER.findall(found[flag]) if placeholder(name) not in command]
                self.purposes |= dict.fromkeys(added, f"its value in the {flag} command")
        return found

    def in_address(self, address: Any) -> Any:
        parts = _ADDRESS.fullmatch(address) if isinstance(address, str) and urls.is_url(address) else None
        if not parts:
            return address
        query = parts[2] and f"?{self._for(parts[2], 'query', 'what follows the ? of the address')}"
        fragment = parts[3] and f"#{self._for(parts[3], 'fragment', 'what follows the # of the address')}"
        return urls.redact(parts[1]) + (query or "") + (fragment or "")

    def in_words(self, where: str, *, offers_keeping: bool = True) -> str:
        """Tells the user which variables to set, since their values were left out of `where`."""
        lines = [f"Text that could be a secret was left out of {where}. Set these environment variables first:"]
        lines += [f"  {name}: {purpose}" for name, purpose in self.purposes.items()]
        if offers_keeping:
            lines.append("Or write what is no secret in place of its variable, as --keep-text does.")
        return "\n".join(lines)

    def _for_typed(self, selector: object, text: object) -> str:
        return self._for(str(text), str(selector), f"the text for {selector}")

    def _for(self, text: str, label: str, purpose: str) -> str:
        if not PLACEHOLDER.sub("", text).replace("{step}", "").strip():
            return text
        if text not in self._names:
            first = name_for(f"{self._prefix} {label}")
            names = (first, *(f"{first}_{number}" for number in range(2, len(self.purposes) + 2)))
            self._names[text] = next(name for name in names if name not in self.purposes)
            self.purposes[self._names[text]] = purpose
        return placeholder(self._names[text])
