"""The masking of secrets, and the placeholders that stand for them. `browser/test_secrets.py` has every verb."""

import json
import logging
import re
import shlex
import string
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmem.analysis.verdict.judge import make_record
from ortmem.inputs.application import app_trial
from ortmem.inputs.checks import read_checks
from ortmem.inputs.options import Actions
from ortmem.inputs.secrets import hiding_secrets_of
from ortmem.inputs.settings import Settings
from ortmem.schema.record import Ending, Observed
from ortmem.util.errors import InputError
from ortmem.util.log import get_logger
from ortmem.util.secrets import masking, variables
from ortmem.verbs.app import AppRequest
from ortmem.verbs.record.recording import Recording
from support import ROOT

URL = "http://127.0.0.1:9/"


def typing(text, address=URL):
    return app_trial(address, Settings(), Actions(fill={"#a": text}))


@given(st.text(string.ascii_letters + string.digits + " \"'\\/&=?é€", min_size=12, max_size=60).map(str.strip))
def test_typed_text_is_masked_as_it_is_escaped_and_in_part(text):
    forms = [text, json.dumps(text), quote(text, safe="!'()*")] if len(text) >= 12 else []
    with hiding_secrets_of(typing(text + "{step}")):
        for form in forms:
            assert masking.mask(f"<{form}>").strip('<">') == masking.MASK
            assert masking.mask(f"<{text[1:11]}>") == f"<{masking.MASK}>"


def test_it_is_forgotten_with_its_trial_and_a_short_one_is_a_whole_word():
    with hiding_secrets_of(typing("cats")):
        assert masking.mask("no cats in catsup") == "no *** in catsup"
    assert masking.mask("cats") == "cats"


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("401 from https://u:p@a.test/v1?api_key=K.", "401 from https://a.test/v1."),
        ("at f (http://a/b.js?t=K:3:14)", "at f (http://a/b.js:3:14)"),
        ("wss://a/socket#access_token=K closed", "wss://a/socket closed"),
        ('GET /v1/me?key=K&b=2 failed, as did "?k=K"', 'GET /v1/me failed, as did ""'),
        ('Locator.fill: Timeout (fill("K K"))', 'Locator.fill: Timeout (fill("***"))'),
        ("Why? a ? b : c, and main.js#list in @scope/name", "Why? a ? b : c, and main.js#list in @scope/name"),
    ],
)
def test_an_address_loses_its_credentials_query_and_fragment(text, safe):
    assert masking.mask(text) == safe


def test_values_of_the_environment_are_masked_whatever_their_names(tmp_path, monkeypatch):
    values = {"ANY": "plain value", "DB": "pg://me:hunter2@db/x", "PIN": "4711", "PORT": "8080", "AT": tmp_path}
    for name, value in (values | {"NODE_ENV": "production"}).items():
        monkeypatch.setenv(name, str(value))
    text = f"plain value, hunter2, 4711, 8080, production, {tmp_path}"
    assert masking.mask(text) == f"***, ***, ***, 8080, production, {tmp_path}"


def test_env_files_are_read_as_people_save_them(tmp_path):
    saved = '\ufeffexport A="first value" # note\r\nnot an assignment\r\nB=second-value\r\nC="line one!\nline two!"\n'
    (tmp_path / ".env.local").write_bytes(saved.encode() + b"# caf\xe9")
    (tmp_path / ".env").mkdir()
    (tmp_path / "dist").mkdir()
    (tmp_path / "dist" / "index.html").touch()
    with hiding_secrets_of(typing("", str(tmp_path / "dist"))):
        assert masking.mask("first value, second-value, line two!") == "***, ***, ***"


def test_code_keeps_its_names(monkeypatch):
    monkeypatch.setenv("VITE_KEY", "k-3f9a7c51")
    with hiding_secrets_of(typing("history")):
        assert (
            masking.mask_code('history.push(a?b=1:c, "history", `k-3f9a7c51`)') == 'history.push(a?b=1:c, "***", `***`)'
        )
        assert masking.mask_code("key: k-3f9a7c51") == "key: ***"


def test_a_typed_word_changes_no_verdict():
    observed = Observed(ending=Ending(cause="thrown", text="RangeError: out of memory, searching for memory"))
    with hiding_secrets_of(trial := typing("memory")):
        result = make_record(trial, observed, {}).result
    assert (result.verdict, result.error) == ("out-of-memory", "RangeError: out of memory, searching for ***")


def test_errors_and_logs_are_masked(caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InputError, match=r"says \*\*\*") as raised, hiding_secrets_of(typing("open sesame")):  # noqa: PT012
        get_logger("ortmem.test").debug("heard %s", "open sesame")
        raise InputError("It says open sesame") from ValueError("open sesame")
    assert (raised.value.__cause__, caplog.messages) == (None, ["heard ***"])


def test_every_module_logs_through_the_mask():
    sources = {file.name: file.read_text() for file in (ROOT / "harness").rglob("*.py")}
    assert [name for name, text in sources.items() if "logging.getLogger(__name__)" in text] == []


def test_a_guess_can_be_checked_only_with_this_users_key(tmp_path, monkeypatch):
    def stored(cache, text="open sesame", query="?a=1"):
        monkeypatch.setenv("ORTMEM_CACHE", str(tmp_path / cache))
        trial = typing(text, URL + query)
        return {trial.id, trial.app.gestures[0].content, trial.app.url_hash}

    assert stored("mine") == stored("mine")
    assert stored("mine").isdisjoint(stored("theirs"))
    assert [len(stored("mine") & stored("mine", **other)) for other in ({"text": "x"}, {"query": "?a=2"})] == [1, 1]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("A=x npm run build", "A={env:A} npm run build"),
        ("export A='x y'; B=\"z\" make", "export A='{env:A}'; B=\"{env:B}\" make"),
        ('set "A=x" && vite build', 'set "A={env:A}" && vite build'),
        ("npm ci --//host/:_authToken=x", "npm ci --//host/:_authToken={env:ORTMEM_TEXT_HOST_AUTHTOKEN}"),
        ("build --define value-of-known", "build --define {env:KNOWN}"),
        ("NODE_ENV=test A=$B C=$(date) vite build --mode=dev", "NODE_ENV=test A=$B C=$(date) vite build --mode=dev"),
    ],
)
def test_a_command_is_the_same_once_its_variables_are_set(command, shown, monkeypatch):
    monkeypatch.setenv("KNOWN", "value-of-known")
    assert variables.command_with_placeholders(command) == variables.command_with_placeholders(shown) == shown
    for name, value in variables.in_command(command).items():
        monkeypatch.setenv(name, value)
    assert variables.expand(shown, "--build") == command


def test_a_suggested_command_names_the_same_trial(monkeypatch):
    texts = [{"fill": "#q", "text": text} for text in ("first {step}", "", "second", "{env:OWN}")]
    request = AppRequest.from_flags({"address": [f"{URL}?key=K#/route"], "do": texts})
    words = shlex.split(request.as_command())
    assert words[2:] == [
        URL + "?{env:ORTMEM_TEXT_QUERY}#{env:ORTMEM_TEXT_FRAGMENT}",
        *("--fill", "#q", "{env:ORTMEM_TEXT_Q}", "--fill", "#q", ""),
        *("--fill", "#q", "{env:ORTMEM_TEXT_Q_2}", "--fill", "#q", "{env:OWN}"),
    ]
    assert not re.search("first|second|key=|route", request.as_call())
    again = Actions(do=[{"fill": "#q", "text": text} for text in words[5::3]])
    with pytest.raises(InputError, match='"#q" needs the environment variable ORTMEM_TEXT_Q,'):
        app_trial(words[2], Settings(), again)
    for name, value in {"Q": "first {step}", "Q_2": "second", "QUERY": "key=K", "FRAGMENT": "/route"}.items():
        monkeypatch.setenv(f"ORTMEM_TEXT_{name}", value)
    monkeypatch.setenv("OWN", "own")
    assert app_trial(words[2], Settings(), again) == app_trial(request.address[0], Settings(), request.actions)


def test_init_writes_variables_and_says_which(command, tmp_path, monkeypatch):
    done = command("init", f"{URL}?token=SECRET", "--fill", "#pw", "SECRET 2", "--fill", "#own", "{env:OWN}")
    built = command("init", "dist", "--name", "b", "--build", "NPM_TOKEN=SECRET make", "--fill", "#pw", "SECRET 3")
    assert "SECRET" not in (tmp_path / "ortmem.toml").read_text() + done.stdout + done.stderr + built.stderr
    named = re.findall(r"^  (\w+): ", done.stderr + built.stderr, re.MULTILINE)
    assert named == ["ORTMEM_TEXT_PW", "ORTMEM_TEXT_QUERY", "ORTMEM_TEXT_B_PW", "NPM_TOKEN"]
    assert "ORTMEM_TEXT_PW, which is not set" in command("check").stderr
    for name in [*named, "OWN"]:
        monkeypatch.setenv(name, name.lower())
    app = read_checks(tmp_path / "ortmem.toml").check[0].trial(tmp_path).app
    assert (app.url, [each.text for each in app.step]) == (f"{URL}?ortmem_text_query", ["ortmem_text_pw", "own"])
    for refused in (["http://me:SECRET@a/"], [URL, "--browser-arg=--proxy-server=http://me:SECRET@a"]):
        done = command("init", *refused, "--name", "c")
        assert (done.returncode, "SECRET" in done.stderr) == (2, False)


@pytest.mark.parametrize("keeps_text", [False, True])
def test_a_recording_reads_what_was_typed_from_the_environment(keeps_text):
    recording = Recording(passwords={"sesame"}, keeps_text=keeps_text)
    for data, code in [
        ({"name": "fill", "text": "sesame"}, 'page.locator("#p").fill("sesame")'),
        ({"name": "fill", "text": "sk-123"}, 'page.get_by_label("API key").fill("sk-123")'),
        ({"name": "click"}, 'page.get_by_text("Use sk-123").click()'),
        ({"name": "navigate", "url": "http://me:pw@a/?t=1"}, 'page.goto("http://me:pw@a/?t=1")'),
    ]:
        recording.action_added(None, data, code)
    kept = ['.fill("sk-123")', '("Use sk-123")', '("http://a/?t=1")']
    left_out = [
        '.fill(os.environ["ORTMEM_TEXT"])',
        '("Use " + os.environ["ORTMEM_TEXT"])',
        '("http://a/" + os.environ["ORTMEM_TEXT_QUERY"])',
    ]
    lines = recording.as_python("files").splitlines()[-4:]
    expected = ['.fill(os.environ["ORTMEM_PASSWORD"])', *(kept if keeps_text else left_out)]
    assert [part in line for part, line in zip(expected, lines, strict=True)] == [True] * 4, lines
