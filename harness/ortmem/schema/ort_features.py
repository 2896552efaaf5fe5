"""The first release of ort-web that has each thing which a trial needs or a remedy names."""

from semver import Version

RELEASE = Version(1, 16)
"""`session.release()`."""
HIGH_ADDRESSES = Version(1, 16)
"""Earlier releases may declare 4 GiB, but they fail as soon as their JavaScript is given an address past 2 GiB."""
WASM_IMPORT = Version(1, 17)
"""`import ... from "onnxruntime-web/wasm"`."""
WEBGPU = Version(1, 17)
EXTERNAL_DATA = Version(1, 19)
WEBNN = Version(1, 21)
JSPI_BUNDLE = Version(1, 24, 1)
BUFFER_CACHE_MODES = Version(1, 29)
"""The WebGPU provider's option `storageBufferCacheMode`."""


def lacks(version: str | None, feature: Version) -> bool:
    """False where the version is not known. A dev build has what its release will have."""
    return version is not None and Version.is_valid(version) and Version.parse(version).finalize_version() < feature
