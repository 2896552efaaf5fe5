"""Takes secrets out of what was observed, before it is judged and stored."""

from typing import Any

from ortmem.analysis.verdict.failures import KNOWN_PHRASES
from ortmem.schema.app_trial import CONTROLS
from ortmem.schema.data import Data
from ortmem.schema.record import Observed
from ortmem.util.secrets.masking import mask, mask_code, without_queries

_QUOTING = {
    *("text", "expected_error", "problem", "unread", "failed", "strings", "place", "incidents"),
    *(CONTROLS, "gpu_error", "not_served", "unmetered", "explaining_failed"),
}
"""The fields and facts that quote a page.

Masking other fields could damage a name that ortmem needs, such as a version.
"""
_OWN_WORDS = {"values", "allocators", "kind", "loaded", "excuse", "source", "id"}
"""These fields hold no outside text, even inside a field that does. An id is made of text that is already masked."""


def masked(observed: Observed) -> Observed:
    """Every address loses its query, and every quotation its secrets."""
    safe: Observed = _masked(observed, is_quoted=False)
    return safe


def _masked(value: Any, *, is_quoted: bool) -> Any:
    if isinstance(value, str):
        return mask(value, keeping=KNOWN_PHRASES) if is_quoted else without_queries(value)
    if isinstance(value, list):
        return [_masked(each, is_quoted=is_quoted) for each in value]
    if isinstance(value, Data):
        return value.replace(**_masked(vars(value), is_quoted=is_quoted))
    if isinstance(value, dict):
        return {
            _masked(name, is_quoted=False): _masked_field(name, each, is_quoted=is_quoted)
            for name, each in value.items()
        }
    return value


def _masked_field(name: str, value: Any, *, is_quoted: bool) -> Any:
    if name in _OWN_WORDS:
        return value
    if name == "code" and isinstance(value, str):
        return mask_code(value)
    return _masked(value, is_quoted=is_quoted or name in _QUOTING)
