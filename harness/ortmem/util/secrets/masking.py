"""The one place through which text from a page, a build or a library passes before it is stored, printed or logged.

It masks the secrets that are known: those of the environment, and what was named with `hide_typed` or
`hide_variables` since the outermost `scope` began. It also takes credentials, queries and fragments out of addresses.
"""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from urllib.parse import quote, quote_plus

from ortmem.util.errors import OrtmemError
from ortmem.util.secrets.variables import SHORTEST_SECRET, SHORTEST_VALUE, may_be_secret

MASK = "***"

_FRAGMENT_LENGTH = 10
"""Any run of this many characters of a secret is masked, since a message may quote a part. JSON.parse quotes 10."""
_TOKEN = re.compile(r"[A-Za-z0-9_+-]{16,}")
_MAX_TYPED = 4096
"""An action may type a new text in each of a million steps. The first texts are kept, since a login comes first."""
_LONGEST_IN_FRAGMENTS = 1000
"""A longer text, such as a document, is masked only as a whole, or by fragments from this many first characters."""
_MIN_DIGIT_RUNS = 3
_URL_SECRET = re.compile(r"://[^/@\s:]*:([^/@\s]+)@|[?&][^=&\s]+=([^&#\s]{8,})")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s\"'`<>]+@")
_QUERY = re.compile(
    r"""(?P<kept>\b[a-z][a-z0-9+.-]{1,20}://[^\s"'`<>?#]{0,2000})[?#](?P<rest>[^\s"'`<>]*)"""
    r"""|(?<=[\w/"'`])\?(?P<relative>[\w.%\[\]-]+=[^\s"'`<>]+)"""
)
_AFTER_A_QUERY = re.compile(r"(:\d+:\d+)?[).,;:]*$")
"""A stack's line and column, and the punctuation of the sentence around an address."""
_TYPED_BY_PLAYWRIGHT = re.compile(r'(?<=\b(?:fill|type)\(").*?(?="\)|$)')
_LITERAL = re.compile(r"""(["'`])(?:\\.|(?!\1).)*(?:\1|$)|//.*|/\*.*""")


@dataclass
class _Known:
    scopes: int = 0
    typed: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)


_known, _lock = _Known(), threading.Lock()


@contextmanager
def scope() -> Iterator[None]:
    """Secrets that are named inside are known until the last open scope ends."""
    with _lock:
        _known.scopes += 1
    try:
        yield
    finally:
        with _lock:
            _known.scopes -= 1
            if not _known.scopes:
                _known.typed, _known.values = set(), set()


@contextmanager
def masking_errors() -> Iterator[None]:
    """For a block whose errors may quote a page."""
    try:
        yield
    except OrtmemError as error:
        if (safe := mask(str(error))) == str(error):
            raise
        error.args = (safe,)
        raise error from None  # its cause has the same text, unmasked


def hide_typed(text: str) -> None:
    with _lock:
        if len(_known.typed) < _MAX_TYPED:
            _known.typed.add(text)


def hide_variables(variables: Iterable[tuple[str, str]]) -> None:
    """Names and values that are not in this process's environment, such as those of a `.env` file."""
    values = {value for name, value in variables if may_be_secret(name, value)}
    with _lock:
        _known.values |= values


def mask(text: str, *, keeping: re.Pattern[str] | None = None) -> str:
    """What `keeping` matches is not masked, even if somebody typed the same words."""
    return without_queries(_TYPED_BY_PLAYWRIGHT.sub(MASK, _masked(text, _secrets(), keeping)))


def mask_code(code: str) -> str:
    """Mask a line of source code. Identifiers stay, since a secret can only be in a string or a comment."""
    secrets = _secrets()
    in_literals = _LITERAL.sub(lambda match: without_queries(_masked(match[0], secrets)), code)
    # A line that was cut, or lies inside a string of several lines, has no quotes to go by.
    return _masked(in_literals, secrets.unlike_names())


def is_secret(text: str) -> bool:
    """Whether any part of it would be masked."""
    return any(_secrets().places_in(text))


def looks_random(word: str) -> bool:
    """Whether a word looks like a key, a token or a session's id: it is long, and has digits in several places."""
    return bool(_TOKEN.fullmatch(word)) and len(re.findall(r"\d+", word)) >= _MIN_DIGIT_RUNS


@dataclass(frozen=True)
class _Secrets:
    whole: frozenset[str]
    fragments: frozenset[str]

    def places_in(self, text: str) -> Iterator[range]:
        for secret in (each for each in self.whole if each in text):
            pattern = re.escape(secret) if len(secret) >= SHORTEST_VALUE else rf"(?<!\w){re.escape(secret)}(?!\w)"
            yield from (range(*match.span()) for match in re.finditer(pattern, text))
        for start in range(len(text) - _FRAGMENT_LENGTH + 1) if self.fragments else ():
            if text[start : start + _FRAGMENT_LENGTH] in self.fragments:
                yield range(start, start + _FRAGMENT_LENGTH)

    def unlike_names(self) -> "_Secrets":
        unlike = (each for each in self.whole if len(each) >= SHORTEST_VALUE and not each.isalpha())
        return _Secrets(frozenset(unlike), frozenset(each for each in self.fragments if re.search(r"\d", each)))


def _secrets() -> _Secrets:
    with _lock:
        typed, values = frozenset(_known.typed), frozenset(_known.values)
    return _prepared(typed, values, frozenset(os.environ.items()))


@lru_cache(maxsize=1)
def _prepared(typed: frozenset[str], values: frozenset[str], environment: frozenset[tuple[str, str]]) -> _Secrets:
    values |= {value for name, value in environment if may_be_secret(name, value)}
    lines = {line.strip() for value in values for line in value.splitlines() if len(line.strip()) >= SHORTEST_VALUE}
    in_urls = {part for value in values for parts in _URL_SECRET.findall(value) for part in parts}
    # In a value such as an address, only random-looking tokens are masked by fragments. The rest occurs in many texts.
    tokens = {token for value in values for token in _TOKEN.findall(value) if re.search(r"\d", token)}
    whole = {form for each in typed | values | lines | in_urls if len(each) >= SHORTEST_SECRET for form in _forms(each)}
    starts = {each[:_LONGEST_IN_FRAGMENTS] for each in typed | tokens}
    fragments = {each[at : at + _FRAGMENT_LENGTH] for each in starts for at in range(len(each) - _FRAGMENT_LENGTH + 1)}
    return _Secrets(frozenset(whole), frozenset(fragments))


def _forms(secret: str) -> set[str]:
    """The forms of a secret: plain, escaped as in a JavaScript string, and encoded as in an address."""
    encoded = secret.encode(errors="backslashreplace")
    escaped = (json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False))
    return {secret, *escaped, quote(encoded, safe="!'()*"), quote_plus(encoded)}


def _masked(text: str, secrets: _Secrets, keeping: re.Pattern[str] | None = None) -> str:
    kept = [range(*match.span()) for match in keeping.finditer(text)] if keeping else []
    places = [place for place in secrets.places_in(text) if not any(place[0] in k and place[-1] in k for k in kept)]
    if not places:
        return text
    hidden = {index for place in places for index in place}
    runs = groupby(enumerate(text), lambda pair: pair[0] in hidden)
    return "".join(MASK if is_hidden else "".join(char for _, char in run) for is_hidden, run in runs)


def without_queries(text: str) -> str:
    """Takes the credentials, query and fragment out of each address in a text."""
    if "://" not in text and "?" not in text:
        return text

    def shortened(match: re.Match[str]) -> str:
        after = _AFTER_A_QUERY.search((match["rest"] or match["relative"] or "")[-40:])
        return (match["kept"] or "") + (after[0] if after else "")

    return _QUERY.sub(shortened, _CREDENTIALS.sub("", text))
