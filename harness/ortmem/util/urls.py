"""Addresses as users type them, and the form of one that is safe to print and store."""

import re
from urllib.parse import urlsplit

from ortmem.util.errors import InputError
from ortmem.util.secrets.masking import without_queries


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def check_url(url: str) -> None:
    """Refuse an address that cannot be parsed. One that may hold a password is not repeated."""
    try:
        parts = urlsplit(url)
        is_valid = bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if is_valid:
        return
    if "@" in url:
        raise InputError("An address has no valid host or port. In a password, write / as %2F, ? as %3F and # as %23.")
    raise InputError(f'The address "{url.partition("?")[0]}" has no valid host or port. Check it.')


def redact(url: str) -> str:
    """An address without its credentials, query and fragment, any of which may be a secret."""
    check_url(url)
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def redact_argument(word: str) -> str:
    """A word of a command line, with an address that it is or assigns redacted."""
    flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    if is_url(value):
        return flag + equals + redact(value)
    return re.sub(r"/devtools/browser/\S+", "", without_queries(word))
