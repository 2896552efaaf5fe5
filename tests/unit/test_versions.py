import pytest

from ortmem import InputError
from ortmem.inputs.builds.versions import Index, normalise, resolve

DEV = ["1.20.0-dev.20240821-009209e016", "1.21.0-dev.20250206-d981b153d3"]
RELEASES = ["1.9.0", "1.10.0", "1.19.0", "1.19.2", "1.20.0", "1.20.1", "1.21.0"]
INDEX = Index([*reversed(RELEASES), *DEV, "1.8.0", "1.19.0-esmtest.20240513", "junk"], {"latest": "1.21.0"})


@pytest.mark.parametrize(
    ("spec", "versions"),
    [
        (" V1.20.0 ", ["1.20.0"]),
        ("onnxruntime-web@1.20", ["1.20.1"]),
        ("Latest", ["1.21.0"]),
        ("dev", DEV[1:]),
        (DEV[0], DEV[:1]),
        ("all", RELEASES),
        ("1.19.2..1.20.0", ["1.19.2", "1.20.0"]),
        ("1.19..v1.20", RELEASES[2:6]),
        ("1.11.0..1.19.1", ["1.19.0"]),
        ("latest..1.20.1", ["1.21.0", "1.20.1"]),
        (f"{DEV[0]}..1.20.0", [DEV[0], "1.20.0"]),
    ],
)
def test_specs(spec, versions):
    assert resolve(normalise(spec), INDEX) == versions


def test_dev_builds_take_their_place_in_the_history():
    assert resolve("1.19.2..1.21.0", INDEX, dev=True) == ["1.19.2", DEV[0], "1.20.0", "1.20.1", DEV[1], "1.21.0"]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("1.19.1", "Nearest: 1.19.0 and 1.19.2"),
        ("1.99", "Nearest: 1.21.0"),
        ("1.8.0", "too old"),
        ("1.11..1.12", "No ort-web release lies in"),
        ("newest", "not a version of ort-web"),
        ("1.20.0..", "not a version of ort-web"),
        ("--registry=x", "not a version of ort-web"),
    ],
)
def test_bad_specs(spec, words):
    with pytest.raises(InputError, match=words):
        resolve(spec, INDEX)
