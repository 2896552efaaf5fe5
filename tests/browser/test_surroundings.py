"""What real applications need: devices, logins, and a browser that is running already."""

import json
import subprocess
import urllib.request

import psutil
import pytest

import ortmem
from applications import voice_site, write_site, write_tone
from support import codes, static

FEW = {"warmup": 1, "steps": 3, "explain": False}


def test_a_microphone_a_camera_a_login_and_a_flag(command, tmp_path):
    site = write_site(
        tmp_path / "site",
        """const audio = { noiseSuppression: false, echoCancellation: false, autoGainControl: false };
        const stream = await navigator.mediaDevices.getUserMedia({ audio, video: true });
        const context = new AudioContext(), analyser = context.createAnalyser(), levels = new Uint8Array(1024);
        context.createMediaStreamSource(stream).connect(analyser);
        const pitch = () => (analyser.getByteFrequencyData(levels), levels.indexOf(Math.max(...levels)));
        while (Math.abs((pitch() * context.sampleRate) / 2048 - 3000) > 100) await new Promise(setTimeout);
        go.hidden = !(document.cookie === "user=secret" && window.gc && stream.getVideoTracks().length);
        go.onclick = () => stream.getTracks().forEach((track) => track.stop());""",
    )
    cookie = {"name": "user", "value": "secret", "domain": "127.0.0.1", "path": "/"}
    (tmp_path / "login.json").write_text(json.dumps({"cookies": [cookie]}), encoding="utf-8-sig")
    flags = ["--microphone", write_tone(tmp_path / "my tone.wav", 3000), "--storage-state", "login.json"]
    flags += ["--browser-arg", "--js-flags=--expose-gc", "--warmup", 0, "--steps", 1, "--timeout", 30, "--out", "out"]
    done = command("app", "--camera", site, "--click", "#go", "--json", *flags)
    assert json.loads(done.stdout)["results"][0]["steps"] == 1
    assert not any("secret" in file.read_text() for file in (tmp_path / "out").rglob("*.json"))


@pytest.fixture
def running_browser(browser_type_launch_args, tmp_path):
    """Somebody's own Chromium. Gives its debugging address."""
    flags = ["--headless", "--no-sandbox", "--remote-debugging-port=0", f"--user-data-dir={tmp_path / 'profile'}"]
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    quiet += browser_type_launch_args["args"]
    program = browser_type_launch_args["executable_path"]
    with psutil.Popen(
        [program, *flags, *quiet, "data:text/html,<title>Mine</title>"], stderr=subprocess.PIPE
    ) as process:
        try:
            line = next(line for line in process.stderr if b"DevTools listening" in line).decode()
            yield f"http://{line.split('/')[2]}"
        finally:
            for each in (*process.children(recursive=True), process):
                each.kill()


def test_attaching_leaves_the_browser_as_it_was(running_browser, tmp_path):
    def tabs():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{running_browser}/json") as answer:
            return [(tab["id"], tab["url"]) for tab in json.load(answer) if tab["type"] == "page"]

    site = write_site(
        tmp_path / "site", "const kept = []; go.onclick = () => kept.push(new ArrayBuffer(4096)); go.hidden = false"
    )
    before = tabs()
    results = ortmem.app(site, click="#go", attach=running_browser, out=tmp_path / "out", **FEW | {"warmup": 10})
    (result,) = results.to_dict()["results"]
    assert (result["leaks"], tabs()) == ({"array_buffers": 4096}, before)
    assert result["peak"]["renderer_rss"] > 0
    assert "shared-browser" in codes(result)


def test_a_browser_on_another_machine_has_no_process_meters(running_browser, tmp_path, monkeypatch):
    monkeypatch.setattr("ortmem.util.system.listener", lambda *_: None)
    site = write_site(tmp_path / "site", "go.onclick = () => {}; go.hidden = false")
    (result,) = ortmem.app(site, click="#go", attach=running_browser, steps=3, out=tmp_path / "out").to_dict()[
        "results"
    ]
    assert (result["verdict"], result["unmeasured"]["renderer_rss"]) == ("clean", "the browser is on another machine")


@pytest.mark.slow
def test_vad_web_loads_its_model_in_each_step_and_no_copy_of_that_is_kept(tmp_path):
    site = voice_site(tmp_path)
    with static(site) as url:
        flags = {"microphone": write_tone(tmp_path / "tone.wav"), "steps": 20, "explain": False}
        (result,) = ortmem.app(url, click="#cycle", wait_for="#done", out=tmp_path / "out", **flags).to_dict()[
            "results"
        ]
    model = (site / "silero_vad_v5.onnx").stat().st_size
    assert (result["final"]["traffic"] > 30 * model, "wasm_live" in result["leaks"]) == (True, False)
    # Its audio nodes do outlive destroy(), with what the browser holds for them. A copy would be 4/3 of the model.
    assert result["leaks"].get("unexplained", 0) < model / 4
