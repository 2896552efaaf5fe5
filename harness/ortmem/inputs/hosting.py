"""Under which path a host would serve a built folder."""

import os
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from ortmem.util.errors import InputError, explaining_os_errors

INDEX = "index.html"
_LOADED_LINKS = ("modulepreload", "stylesheet")


class PageLinks(HTMLParser):
    """What a page loads by its tags."""

    def __init__(self, page: Path) -> None:
        super().__init__()
        self.base = ""
        self.scripts: list[dict[str, str | None]] = []
        """The attributes of each script element."""
        self.addresses: list[str] = []
        """Of its scripts and styles."""
        with explaining_os_errors(f"Cannot read {page}"):
            self.feed(page.read_text("utf-8", "replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "base":
            self.base = self.base or attributes.get("href") or ""
        if tag == "script":
            self.scripts.append(attributes)
        is_loaded_link = tag == "link" and attributes.get("rel") in _LOADED_LINKS
        if (tag == "script" or is_loaded_link) and (address := attributes.get("src") or attributes.get("href")):
            self.addresses.append(address.strip())

    def parse_html_declaration(self, i: int) -> int:
        """A browser skips a malformed declaration, where the library's parser would raise."""
        return self.rawdata.find(">", i) + 1 or -1


def checked_base(given: str) -> str:
    """With a slash at each end."""
    parts = [part for part in given.split("/") if part not in ("", ".")]
    if ".." in parts or set(given) & set("?#:\\"):
        raise InputError(f'--base takes the path under which the folder is served, such as /shop/, not "{given}".')
    return "/".join(["", *map(unquote, parts), ""])


def base_of(page: Path) -> str:
    """The base path on which the page's scripts and styles agree. If they do not, the root."""
    links = PageLinks(page)
    start = links.base if links.base.startswith("/") else ""
    try:
        addresses = [urlsplit(urljoin(start, address)) for address in links.addresses]
    except ValueError:
        return "/"
    paths = [each.path for each in addresses if not each.netloc and each.path.startswith("/")]
    found = {base for path in paths if (base := base_before(path, page.parent))}
    return found.pop() if len(found) == 1 else "/"


def base_before(path: str, folder: Path) -> str | None:
    """The start of an address's path, if the rest of it names a file in the folder."""
    parts = unquote(path).split("/")[1:]
    for count in range(0 if ".." in parts else len(parts)):
        if os.path.isfile(folder.joinpath(*parts[count:])):  # noqa: PTH113 (it raises for no name)
            return "/".join(["", *parts[:count], ""])
    return None
