"""Which failed requests show that a step could not do its work."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from ortmem.schema.steps import LoadKind

NOT_SERVED = "Not served: "
"""Begins the status text with which a folder's server says why."""
_SCRIPT = re.compile(r"\.[cm]?js$")
_WEIGHTS = re.compile(r"\.(onnx(_data\w*)?|ort|bin|data|safetensors|gguf|tflite|task|pb)$|/(model|weights)s?$")
# A library asks for these before any weights. A config.json at the root of a site is more likely the site's own.
_MODEL_DESCRIPTION = re.compile(r"/(tokenizer|tokenizer_config|preprocessor_config|model)\.json$|./config\.json$")


@dataclass
class Load:
    url: str
    kind: LoadKind
    source: str
    began: float
    answered: float | None = None
    problem: str | None = None
    """To follow its address in a sentence."""
    has_arrived: bool = False

    @property
    def name(self) -> str:
        return posixpath.basename(urlsplit(self.url).path)


def kind_of(url: str, *, is_script: bool) -> LoadKind | None:
    """None for what an application can do without, such as an icon or a beacon."""
    path = urlsplit(url).path.lower()
    if path.endswith(".wasm"):
        return "wasm file"
    if is_script or _SCRIPT.search(path):
        return "script"
    return "model" if _WEIGHTS.search(path) or _MODEL_DESCRIPTION.search(path) else None


def answer(status: int, status_text: str) -> str:
    why = f" ({status_text.removeprefix(NOT_SERVED)})" if status_text.startswith(NOT_SERVED) else ""
    return f"answered {status}{why}"


def problem_with(status: int, status_text: str, media_type: str) -> str | None:
    """What is wrong with a response. A server for single-page applications answers any address with its page."""
    if status >= 400:
        return answer(status, status_text)
    return "answered with an HTML page" if media_type == "text/html" else None


def has_fallback(failed: Load, others: Sequence[Load]) -> bool:
    """Whether one of the other loads of its step took its place."""
    taken = {other.name for other in others if other.problem} - {failed.name}  # each is its namesake's fallback
    arrived = (other for other in others if other.has_arrived and other.kind == failed.kind)
    return any(_replaces(other, failed) for other in arrived if other.name not in taken)


def _replaces(other: Load, failed: Load) -> bool:
    if other.began < (failed.answered or 0):
        # A service worker may fail to fetch what it then answers from its cache.
        return other.url == failed.url and other.source != failed.source
    if failed.kind == "script":  # a page loads many, which have nothing to do with one another
        return other.name.partition(".")[0] == failed.name.partition(".")[0]
    if failed.name.endswith(".json"):
        return other.name == failed.name
    return not other.name.endswith(".json")
