"""`ortmem.toml`: what `init` writes, and how it is read."""

import pytest

from ortmem.inputs.checks import read_checks
from ortmem.util.errors import InputError
from ortmem.verbs.record.recording import Recording


def test_init_writes_what_is_read_back(command, tmp_path):
    text = 'a "word"\\ ü {step}'
    (tmp_path / "a.wav").write_text("sound")
    step = ["--click", "#one", "--fill", "input[name=q]", text, "--upload", "#file", "a.wav", "--click", "#two"]
    flags = ["--build", "npm run build", "--budget", "wasm_size=200 MiB", "--accept", "a.js#list"]
    assert command("init", "dist", *step, *flags, "--keep-text").returncode == 0
    assert "already" in command("init", "dist", "--build", "make").stderr
    assert command("init", "http://127.0.0.1:9/", "--name", "served").returncode == 0
    first, second = (each.trial(tmp_path) for each in read_checks(tmp_path / "ortmem.toml").check)
    assert [(each.kind, each.text) for each in first.app.step] == [
        ("click", None),
        ("fill", text),
        ("upload", None),
        ("click", None),
    ]
    assert (first.budgets, first.expect.accepted, second.scenario) == (
        {"wasm_size": 200 * 2**20},
        ["a.js#list"],
        "served",
    )
    assert 'Did you mean "served"' in command("check", "servd").stderr


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('[[check]]\napp = "."\n\n[[check]]\n# clik\napp = "."\nclik = "#go"', r'toml:7: .*Did you mean "click"'),
        ('[[check]]\napp = "."\nsteps = "many"', r"toml:3: check 1, steps"),
        ('histroy = "h"\n[[check]]', r'toml:1: .*"history"'),
        ('[check]\napp = "."', "two brackets"),
    ],
)
def test_a_slip_gets_its_line(tmp_path, text, told):
    (tmp_path / "ortmem.toml").write_text(text)
    with pytest.raises(InputError, match=told):
        read_checks(tmp_path / "ortmem.toml")


def test_a_recording_becomes_an_action_with_its_files_and_without_its_password():
    recording = Recording(passwords={"p", "p w"})
    for event, data, code in [
        ("action_added", {"name": "fill", "text": "p"}, 'page.locator("#p").fill("p")'),
        ("action_updated", {"name": "fill", "text": "p w"}, 'page.locator("#p").fill("p w")'),
        ("action_added", {"name": "navigate", "url": "http://a/?p=p+w"}, 'page.goto("http://a/?p=p+w")'),
        ("action_added", {"name": "setInputFiles", "files": ["a.wav"]}, 'page.locator("#f").set_input_files("a.wav")'),
    ]:
        getattr(recording, event)(None, data, f"    {code}")
    assert recording.as_python("kept").splitlines()[2:] == [
        "import os",
        "from pathlib import Path",
        "",
        "",
        "def step(page):",
        '    page.locator("#p").fill(os.environ["ORTMEM_PASSWORD"])',
        "    page.locator(\"#f\").set_input_files([Path(__file__).parent / 'kept/a.wav'])",
    ]
