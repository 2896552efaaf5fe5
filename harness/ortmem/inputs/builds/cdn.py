"""Builds from jsDelivr, or from a mirror with its layout: `BASE/onnxruntime-web@VERSION/dist/FILE`."""

import base64
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from ortmem.inputs.builds import quirks, versions
from ortmem.inputs.builds.versions import Index, Source
from ortmem.schema.refs import ORT_WEB
from ortmem.util import net, urls
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.files import sha256

JSDELIVR = "https://cdn.jsdelivr.net/npm"
_JSDELIVR_API = "https://data.jsdelivr.com"


def default_base() -> str:
    return os.environ.get("ORTMEM_CDN") or JSDELIVR


class Cdn(Source):
    """One CDN. Its version list and file hashes come from jsDelivr's data API, where it has one."""

    name = "cdn"

    def __init__(self, base: str) -> None:
        if not urls.is_url(base):
            raise InputError(f'The CDN address "{base.rpartition("@")[2]}" must start with http:// or https://.')
        self.key = urls.redact(base).rstrip("/")
        parts = urlsplit(base)
        self.login = parts.netloc.rpartition("@")[0] or None
        """`USER:PASSWORD`, if the address has that."""
        origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
        # A bare host may keep its packages at the top or, as jsDelivr does, under /npm.
        self._bases = [origin + path] if path else [f"{origin}/npm", origin]
        api = _JSDELIVR_API if JSDELIVR in self._bases else origin
        self._api = f"{api}/v1/packages/npm/{ORT_WEB}"

    def index(self) -> Index:
        try:
            answer = net.get_json(self._api)
            return Index([entry["version"] for entry in answer["versions"]], answer.get("tags", {}))
        except (net.HttpError, KeyError, TypeError) as error:
            cause = error if isinstance(error, net.HttpError) else f"{urls.redact(self._api)} is not a version list."
            raise UnavailableError(f"{cause} Name an exact version, or install npm.") from error

    def guess(self, spec: str) -> str | None:
        """Resolve one version with no index: the CDN expands `@latest` and `@1.22` itself."""
        if versions.is_exact(spec):
            if self._base_of(spec) is None:
                raise InputError(f"{self.key} has no {ORT_WEB}@{spec}/dist/ort.min.js. Check the version.")
            return spec
        for base in self._bases:
            try:
                return str(net.get_json(f"{base}/{ORT_WEB}@{spec}/package.json")["version"])
            except (net.HttpError, KeyError, TypeError):
                continue
        return None

    def dist_url(self, version: str) -> str:
        base = self._base_of(version)
        if base is None:
            raise UnavailableError(f"{self.key} does not serve ort-web {version}. Get it through npm.")
        return f"{base}/{ORT_WEB}@{version}/dist/"

    def download(self, version: str, target: Path, pick: quirks.Pick = quirks.served) -> str:
        dist = self.dist_url(version)
        hashes = self._hashes(version)

        def fetch(name: str) -> None:
            try:
                net.save(dist + name, target / name)
            except net.HttpError as error:
                if hashes or error.status != 404:
                    raise _with_remedy(error) from error
                return
            if hashes and base64.b64encode(bytes.fromhex(sha256(target / name))).decode() != hashes[name]:
                raise UnavailableError(f"{urls.redact(dist)}{name} failed its integrity check. Try again, or use npm.")

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fetch, pick(hashes or quirks.KNOWN_FILES)))
        return "sha256 of each file" if hashes else "length and structure only"

    def _hashes(self, version: str) -> dict[str, str]:
        """Each `dist` file's base64 SHA-256. Empty for a mirror, or a package too large for the API."""
        try:
            files = net.get_json(f"{self._api}@{version}?structure=flat")["files"]
            return {
                file["name"].removeprefix("/dist/"): file["hash"] for file in files if file["name"].startswith("/dist/")
            }
        except (net.HttpError, KeyError, TypeError):
            return {}

    def _base_of(self, version: str) -> str | None:
        for base in self._bases:
            if existing(f"{base}/{ORT_WEB}@{version}/dist/", ["ort.min.js"]):
                return base
        return None


def existing(dist: str, names: Iterable[str]) -> list[str]:
    found = []
    for name in names:
        try:
            with net.get(dist + name):
                found.append(name)
        except net.HttpError as error:
            if error.status != 404:
                raise _with_remedy(error) from error
    return found


def _with_remedy(error: net.HttpError) -> UnavailableError:
    if error.status in (401, 407):
        return UnavailableError(f"{error} Check the user and password in the address of the CDN or the proxy.")
    refused = " jsDelivr answers so for a package or a file over its size limit." if error.status == 403 else ""
    return UnavailableError(f"{error}{refused} Try again, or get the build through npm.")
