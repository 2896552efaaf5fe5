"""`--engine remote`, with the tests' own Chromium on loopback as the phone."""

import json
import subprocess
from contextlib import contextmanager

import httpx2
import pytest
from playwright.sync_api import Error, expect

from support import COMMAND, assert_the_leak_of_1_20_1, found


@contextmanager
def invited(tmp_path, *arguments):
    """The running command, and the address that it printed under a QR code."""
    command = [*COMMAND, *map(str, arguments), "--engine", "remote", "--json", "--out", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            lines = [process.stderr.readline()]
            while lines[-1] and not lines[-1].startswith("Open this"):
                lines.append(process.stderr.readline())
            assert sum("█" in line for line in lines) > 15, lines
            yield process, lines[-1].split()[-1]
        finally:
            process.terminate()


def test_a_sweep_with_a_killed_tab_and_a_wrong_secret(page, tmp_path):
    (tmp_path / "w.mjs").write_text(
        "export async function step(ctx, i) { const session = await ctx.createSession();\n"
        'if (i == 3 && ctx.ort.env.versions.web == "1.21.0") { document.title = "now"; await new Promise(() => {}); }\n'
        "await ctx.run(session); await ctx.release(session); }"
    )
    versions = ["--ort", "1.20.1", "--ort", "1.21.0", "--ort", "1.22.0"]
    with invited(tmp_path, "run", "--scenario", tmp_path / "w.mjs", *versions, "--warmup", 2, "--steps", 6) as (
        run,
        url,
    ):
        origin = "/".join(url.split("/")[:3])
        for path in ("/", "/wrong/", "/wrong/lobby", "/blank", "/features.js", "/trial/x/channel", "/trial/x/a.html"):
            assert httpx2.get(origin + path, trust_env=False).status_code == 404
        page.goto(url)
        expect(page).to_have_title("now", timeout=60_000)
        with pytest.raises(Error):
            page.goto("chrome://crash")
        again = page.context.new_page()
        again.goto(url)
        expect(again.get_by_role("status")).to_contain_text("All trials are done", timeout=60_000)
        leaking, killed, clean = json.loads(run.stdout.read())["results"]
    assert_the_leak_of_1_20_1(leaking)
    assert (killed["verdict"], killed["steps"], killed["peak"]["wasm_size"]) == ("crash", 1, 2**24)
    assert (clean["verdict"], clean["engine"], "renderer_rss" in clean["peak"]) == ("clean", "remote", False)
    assert found(clean, "other-engine", device=again.evaluate("navigator.userAgent"))


def test_fit_over_https_takes_a_reloaded_tab_for_a_limit(browser, tmp_path):
    files = ["-keyout", tmp_path / "key.pem", "-out", tmp_path / "cert.pem"]
    making = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", *files]
    subprocess.run(making, check=True, capture_output=True)
    (tmp_path / "w.mjs").write_text(
        "export async function step(ctx) { if (ctx.model.inputs[0].dims.at(-1) > 5) location.reload();\n"
        "  await new Promise((done) => ctx.model.inputs[0].dims.at(-1) > 5 || done()); }"
    )
    flags = [
        "--grow",
        "length",
        "--dim",
        "length=4",
        "--scenario",
        tmp_path / "w.mjs",
        "--ort",
        "1.31.1",
        "--bundle",
        "wasm",
    ]
    secure = ["--certificate", tmp_path / "cert.pem", "--key", tmp_path / "key.pem"]
    with (
        invited(tmp_path, "fit", "generated:relu", *flags, *secure) as (run, url),
        browser.new_context(ignore_https_errors=True) as phone,
    ):
        page = phone.new_page()
        page.goto(url)
        expect(page.get_by_role("status")).to_contain_text("All trials are done", timeout=60_000)
        fitted = json.loads(run.stdout.read())
    assert (url[:6], fitted["largest"], fitted["limit"]) == ("https:", 5, "crash")


def test_a_page_that_never_connects_and_bad_flags(command, tmp_path):
    done = command("run", "--engine", "remote", "--ort", "1.31.1", "--timeout", 0.2)
    assert (done.returncode, "No browser opened ortmem's address within 0.2 s" in done.stderr) == (125, True)
    (tmp_path / "c.pem").write_text("no certificate")
    for flags, words in [
        (["--engine", "remote", "--certificate", "c.pem"], "not a pair in PEM format"),
        (["--engine", "remote", "--jobs", 2], "one trial at a time"),
        (["--host", "0.0.0.0"], "--host is for --engine remote"),
    ]:
        done = command("run", *flags)
        assert (done.returncode, words in done.stderr) == (2, True)
