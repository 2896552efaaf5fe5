"""Finds the source map of a script that a page has run."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from ortmem.inputs import webpack_eval
from ortmem.inputs.scripts import SERVED, Script, owner_of, package_of, served_path
from ortmem.inputs.source_maps import SourceMap
from ortmem.schema.bundlers import WEBPACK_EVAL, bundler_of
from ortmem.util.background import in_thread

Fetch = Callable[[str], Awaitable[bytes | None]]
"""Gets a file from the page's server, if it has that."""


@dataclass
class ScriptLoader:
    fetch: Fetch
    base: str = "/"
    """The path under which the application's folder is served."""
    project_folders: Sequence[Path] = ()
    """Where its sources may lie."""

    async def load(
        self, url: str, text: str, named_map: str, first_line: int = 1, wasm_modules: Collection[str] = ()
    ) -> Script:
        """`named_map` is the address that the script gives for its map, if any."""
        path, (package, is_a_guess) = served_path(url, self.base), owner_of(url, wasm_modules)
        if not is_a_guess:
            return Script(path, package, text, first_line)
        may_have_a_map = first_line == 1 or named_map.startswith("data:")
        if source_map := await self._map(url, named_map) if may_have_a_map else None:
            return Script(path, package_of(path), text, first_line, source_map)
        if not webpack_eval.is_a_module(url):
            return Script(path, package, text, first_line, bundler=bundler_of(path, text))
        if source_map := await in_thread(webpack_eval.map_by_source, url, path, text, self.project_folders):
            return Script(path, package, text, first_line, source_map)
        return Script(path, package, text, first_line, webpack_eval.map_by_header(url, text), WEBPACK_EVAL)

    async def _map(self, url: str, named: str) -> SourceMap | None:
        if named.startswith("data:"):
            return await in_thread(lambda: SourceMap.inline(named))
        if not url.startswith(SERVED):
            return None
        # A build may write maps and not name them. A script must not send ortmem to any server but its own.
        own = urlsplit(url)
        address = urlsplit(urljoin(own._replace(scheme="http").geturl(), named or f"{own.path}.map"))
        if address.netloc != own.netloc:
            return None
        text = await self.fetch(address._replace(scheme=own.scheme).geturl())
        return await in_thread(lambda: SourceMap.parse(text))
