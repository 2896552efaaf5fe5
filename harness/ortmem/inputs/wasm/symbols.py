"""Names for a wasm file's functions.

A stock build has no name section. But ORT's error macros embed the name and the file of the function that they
stand in, and the code holds the addresses of those strings. A name found that way is only inferred.
A function gets the file that it mentions most, and a name from that file if it mentions that twice as often as any
other, and no other function claims it.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from ortmem.inputs.wasm.binary import leb128
from ortmem.inputs.wasm.module import Module, derived

_CONSTANT = re.compile(rb"\x41([\x80-\xff]{1,3}[\x00-\x3f])")
_LONGEST_STRING = 4096
_FEW_MENTIONS = 2
_SOURCE_FILE = re.compile(r"(?:[\w.+:-]*[/\\])*([\w-]+\.(?:cc|cpp|h))")
_BARE_NAME = re.compile(r"[A-Z]+[a-z]\w+")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_DECLARATION = re.compile(
    r"(?P<result>[\w:*&, ]+[ *&])?(?P<name>(?:\w+::)+(?:~?\w+|operator\(\))|(?:Ort|Mlas)\w+)"
    r"\(.*\)(?: const)?(?: \[.*\])?"
)
_NOT_ORTS = ("std::", "absl::", "gsl::", "Eigen::", "SafeInt")


class Symbol(NamedTuple):
    name: str | None
    file: str | None
    inferred: bool


def symbols_of(path: Path) -> dict[int, Symbol]:
    """By function number. Blocks."""
    file = derived(path, "symbols-1", "symbols.json", lambda module: json.dumps(symbols(module)).encode())
    return {int(number): Symbol(*fields) for number, fields in json.loads(file.read_bytes()).items()}


def symbols(module: Module) -> dict[int, Symbol]:
    if module.names:
        return {number: Symbol(name, None, inferred=False) for number, name in module.names.items()}
    data = module.static_data()
    constants = {number: _CONSTANT.findall(body) for number, body in module.bodies.items()}
    texts = {code: _string_at(data, leb128(BytesIO(code))) for code in set().union(*constants.values())}
    return infer({number: [texts[code] for code in codes if texts[code]] for number, codes in constants.items()})


def infer(strings: dict[int, list[str]]) -> dict[int, Symbol]:
    """Symbols from the strings that each function points at, in the order of its code.

    A function holds the strings of whatever was inlined into it. So it is put down to the source file that it points
    at most often, and named after what it claims most often from there, unless other functions make that claim too.
    """
    distinct = set().union(*strings.values())
    names = {text: name for text in distinct if (name := function_name(text))}
    files = {text: match[1] for text in distinct if (match := _SOURCE_FILE.fullmatch(text))}
    claims = {number: list(_claims(texts, names, files)) for number, texts in strings.items()}
    users = Counter(claim for made in claims.values() for claim in set(made))
    # A signature in two functions has been inlined, and then so may its other instantiations be.
    inlined = {names[claim.text] for claim, count in users.items() if count > 1 and claim.text in names}
    found = {}
    for number, made in claims.items():
        units = Counter(files[text] for text in strings[number] if text in files and not text.endswith(".h"))
        home = units.most_common(1)[0][0] if units else None
        votes: Counter[tuple[str, str | None]] = Counter()
        signed = [(names[each.text], each.file) for each in made if each.text in names]
        qualified = {(name.rpartition("::")[2], file): name for name, file in signed}
        for claim in made:
            name = names.get(claim.text) or qualified.get(claim, claim.text)
            # Each instantiation of a template has the same bare name, and no other file beside it.
            is_own = claim.text in names or users[claim] == 1 or len(units) == 1
            if is_own and name not in inlined and home in (None, claim.file):
                votes[name, claim.file] += 1
        (winner, most), (_, next_most), *_ = *votes.most_common(2), ((None, home), 0), ((None, home), 0)
        # A single claim among many mentions of files may well come from inlined code, or be no function's name at all.
        is_clear = most >= 2 * next_most and (most > 1 or units.total() <= _FEW_MENTIONS)
        best, file = winner if is_clear else (None, home)
        if best or file:
            found[number] = Symbol(best, file, inferred=True)
    return found


class _Claim(NamedTuple):
    """A signature, or a bare name from `__FUNCTION__`, with the file that was given beside it."""

    text: str
    file: str | None


def _claims(texts: list[str], names: dict[str, str], files: dict[str, str]) -> Iterator[_Claim]:
    places = [index for index, text in enumerate(texts) if text in files]
    for index, text in enumerate(texts):
        if text in names:
            yield _Claim(text, files[texts[min(places, key=lambda place: abs(place - index))]] if places else None)
        elif index and texts[index - 1] in files and _BARE_NAME.fullmatch(text):
            yield _Claim(text, files[texts[index - 1]])


def function_name(signature: str) -> str | None:
    """`InferenceSession::Run` for what `__PRETTY_FUNCTION__` gives there; None for any other text."""
    plain = signature.replace("(anonymous namespace)::", "")
    while (shorter := _TEMPLATE_ARGUMENTS.sub("", plain)) != plain:
        plain = shorter
    match = _DECLARATION.fullmatch(plain)
    if not match or match["name"].startswith(_NOT_ORTS):
        return None
    # The macros embed their conditions too. Only a constructor or a destructor has no result.
    *owners, last = match["name"].split("::")
    if not match["result"] and owners[-1:] != [last.lstrip("~")]:
        return None
    # A lambda is spelt as a member of the function that it is written in.
    return match["name"].removeprefix("onnxruntime::") + "::(lambda)" * (")::operator()(" in plain)


def _string_at(data: bytes, address: int) -> str:
    """A C string, or nothing for a number that points into the middle of one by chance."""
    end = data.find(b"\0", address, address + _LONGEST_STRING)
    text = data[address:end].decode() if end > 0 and data[address:end].isascii() else ""
    # The linker stores a short name as the tail of a longer one.
    return text if text and (data[address - 1] == 0 or _BARE_NAME.fullmatch(text)) else ""
