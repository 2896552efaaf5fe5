"""Model files at a URL or on Hugging Face."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self
from urllib.parse import quote, unquote, urljoin, urlsplit

from ortmem.schema.data import short_hash
from ortmem.util import cache, net
from ortmem.util.errors import InputError, UnavailableError

_STAMP = "stamp.json"


def sibling_url(url: str, name: str) -> str:
    """The address of a file beside another. It keeps the query, which may be a signature for the whole folder."""
    return urlsplit(urljoin(url, quote(name)))._replace(query=urlsplit(url).query).geturl()


def download(url: str) -> Path:
    """A URL's file from the cache, unless the server says that it has changed."""
    stem = re.sub(r"[^\w.-]", "_", PurePosixPath(unquote(urlsplit(url).path)).name, flags=re.ASCII)[:60]
    entry = f"{stem}-{short_hash(url)[:12]}"

    def fill(staging: Path) -> None:
        (staging / _STAMP).write_text(json.dumps(_stamp(net.save(url, staging / "file"))), encoding="utf-8")

    cached = cache.folder("models", entry)
    stale = cached.is_dir() and _has_changed(url, cached)
    try:
        return cache.ensure("models", entry, fill, lambda path: path.is_dir() and not stale) / "file"
    except net.HttpError as error:
        if error.status and error.status < 500 and error.status not in (407, 408, 429):
            raise InputError(f"{error} Check the address.") from error
        raise


def _stamp(headers: Mapping[str, str]) -> list[str | None]:
    return [headers.get(name) for name in ("ETag", "Last-Modified", "Content-Length")]


def _has_changed(url: str, folder: Path) -> bool:
    try:
        with net.get(url) as response:
            stamp = _stamp(response.headers)
        return not any(stamp[:2]) or stamp != json.loads((folder / _STAMP).read_bytes())
    except net.HttpError as error:
        # Offline, behind a busy server or with a signature that has expired, the cached copy is the best there is.
        return error.status in (404, 410)
    except (OSError, ValueError):
        return True


@dataclass(frozen=True)
class HubFile:
    repo: str
    repo_type: str
    revision: str | None
    path: str

    @classmethod
    def parse(cls, reference: str) -> Self:
        """From `hf:OWNER/REPO[@REVISION]/PATH`."""
        from huggingface_hub import errors, parse_hf_uri

        remedy = "Write hf:OWNER/REPO/PATH.onnx or hf:OWNER/REPO@REVISION/PATH.onnx."
        try:
            uri = parse_hf_uri("hf://" + reference[len("hf:") :].removeprefix("//"))
        except (errors.HfUriError, errors.HFValidationError) as error:
            raise InputError(f'"{reference}" names no file on Hugging Face. {remedy}') from error
        if not uri.path_in_repo or uri.type == "bucket":
            raise InputError(f'"{reference}" names no file of a repository. {remedy}')
        return cls(uri.id, uri.type, uri.revision, uri.path_in_repo)

    def sibling(self, name: str) -> Self:
        return replace(self, path=str(PurePosixPath(self.path).parent / name))

    def download(self) -> Path:
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.repo, self.path, repo_type=self.repo_type, revision=self.revision))
        except Exception as error:  # the client raises its HTTP library's errors too, which vary by version
            where = f"{self.repo}@{self.revision}" if self.revision else self.repo
            cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
            status = getattr(getattr(cause, "response", None), "status_code", None)
            if status == 403 or isinstance(cause, errors.GatedRepoError):
                page = self.repo if self.repo_type == "model" else f"{self.repo_type}s/{self.repo}"
                raise InputError(
                    f"Hugging Face refuses access to {where}. If it is gated, accept its terms at "
                    f"https://huggingface.co/{page}, and set HF_TOKEN to a token of that account."
                ) from error
            if status in (401, 404) or isinstance(error, errors.HFValidationError):
                raise InputError(
                    f"Hugging Face has no {self.path} in {where}. Check the names; if it is private, set HF_TOKEN."
                ) from error
            detail = str(error).strip().partition("\n")[0]
            raise UnavailableError(f"Cannot download {self.path} of {where} from Hugging Face: {detail}") from error
