"""A browser with WebNN, for the benchmark and the tests. Debian builds Chromium without a backend for it."""

import subprocess
import tarfile
from pathlib import Path

from ortmem.util import cache

_UNBROTLI = "fs.writeFileSync(process.argv[2], zlib.brotliDecompressSync(fs.readFileSync(process.argv[1])))"


def browser() -> Path:
    """The Chromium of an npm package, which runs on Linux x86-64 only."""
    return cache.ensure("models", "test-webnn-browser", _fill) / "chromium"


def _fill(folder: Path) -> None:
    subprocess.run(["npm", "pack", "--silent", "@sparticuz/chromium@153.0.0"], cwd=folder, check=True, stdout=2)
    (package,) = folder.glob("*.tgz")
    with tarfile.open(package) as archive:
        for name in ("chromium", "swiftshader.tar"):
            archive.extract(f"package/bin/{name}.br", folder, filter="data")
            packed = folder / "package" / "bin" / f"{name}.br"
            subprocess.run(["node", "-e", _UNBROTLI, packed, folder / name], check=True)
            packed.unlink()
    with tarfile.open(folder / "swiftshader.tar") as archive:
        archive.extractall(folder, filter="data")
    (folder / "chromium").chmod(0o755)
    for used in (package, folder / "swiftshader.tar"):
        used.unlink()
