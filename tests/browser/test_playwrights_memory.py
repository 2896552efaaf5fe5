"""What the browser keeps for Playwright, for ortmem or for itself is no leak of the page's, and hides none."""

import json

import pytest

import ortmem
from applications import write_site, write_tone
from ortmem.util.units import MIB
from support import codes, figures, serving, slow

FILES = {"/small.json": b"{}", "/big.bin": bytes(MIB)}
READING = "await (await fetch(`big.bin?${Math.random()}`)).arrayBuffer()"
CHOOSING = """
    let sound;
    const field = Object.assign(document.createElement("input"), { type: "file" });
    field.oninput = async () => {
      sound = await new OfflineAudioContext(1, 1, 16000).decodeAudioData(await field.files[0].arrayBuffer());
      go.title = sound.duration;
    };
    field.click();
    setTimeout(() => self.gc?.());"""


def page_that(tmp_path, handler):
    return write_site(
        tmp_path / "site", f"const kept = []; go.onclick = async () => {{ {handler} }}; go.hidden = false"
    )


def measure(tmp_path, site, **asked):
    with serving(site, FILES) as url:
        (result,) = ortmem.app(url, out=tmp_path / "out", **{"explain": False, **asked}).to_dict()["results"]
    return result


def write_action(tmp_path, text):
    (tmp_path / "action.py").write_text(text)
    return tmp_path / "action.py"


def test_the_records_of_many_small_requests_are_dropped(tmp_path):
    many = "await Promise.all(Array.from({ length: 40 }, async (_, i) => (await fetch(`small.json?${i}`)).json()))"
    result = measure(tmp_path, page_that(tmp_path, many), click="#go", warmup=4, steps=24, meter=["unexplained"])
    assert (result["verdict"], "kept-traffic" in codes(result)) == ("clean", False)


def test_an_action_reads_bodies_that_are_not_kept_and_its_network_settings_last(tmp_path):
    action = f"""
async def setup(page):
    await page.set_extra_http_headers({{"x-user": "me"}})

async def step(page):
    async with page.expect_response("**/big.bin*") as answered:
        await page.click("#go")
    response = await answered.value
    assert len(await response.body()) == {MIB}
    assert (await response.request.all_headers())["x-user"] == "me"
"""
    result = measure(tmp_path, page_that(tmp_path, READING), action=write_action(tmp_path, action), steps=14)
    assert (result["verdict"], result["error"]) == ("clean", None)
    assert "ortmem" not in [part["kind"] for part in result["breakdown"]["parts"]]


@pytest.mark.parametrize("how", ["flag", "action"])
def test_the_field_of_a_file_chooser_is_let_go(tmp_path, how):
    tone = write_tone(tmp_path / "tone.wav")
    action = f"""
async def step(page):
    async with page.expect_file_chooser() as opening:
        await page.click("#go")
    await (await opening.value).set_files({json.dumps(str(tone))})
"""
    collecting = {"browser_arg": ["--js-flags=--expose-gc"], "timeout": 10}  # the field has to outlast that
    step = {"upload": [("#go", tone)]} if how == "flag" else {"action": write_action(tmp_path, action)}
    result = measure(
        tmp_path, page_that(tmp_path, CHOOSING), warmup=2, steps=5, meter=["audio_buffers"], **step, **collecting
    )
    assert result["verdict"] == "clean"
    assert result["final"]["audio_buffers"] == (0 if how == "flag" else 4 * 16000)  # the action may use its last one


def test_what_a_tests_own_playwright_keeps_is_a_stated_floor(memory, page, tmp_path):
    with serving(page_that(tmp_path, READING), FILES) as url:
        page.goto(url)
        result = memory.assert_no_leak(lambda: page.click("#go"), steps=14, explain=False)
    assert 1.2 * MIB < figures(result, "kept-traffic")["growth"] < 2.5 * MIB  # 4/3 of it, and the noise of a process


def test_a_field_that_only_a_tests_own_playwright_keeps_is_no_leak(memory, page, tmp_path):
    tone = write_tone(tmp_path / "tone.wav")

    def choose():
        with page.expect_file_chooser() as opening:
            page.click("#go")
        opening.value.set_files(tone)

    with serving(page_that(tmp_path, CHOOSING)) as url:
        page.goto(url)
        result = memory.assert_no_leak(choose, steps=12)
    assert (result["final"]["audio_buffers"], "inspectors" in codes(result)) == (22 * 4 * 16000, True)


def test_the_browsers_cache_of_decoded_images_is_no_leak(tmp_path):
    drawing = """const canvas = (self.canvas ??= Object.assign(document.createElement("canvas"), { width: 400 }));
        const context = canvas.getContext("2d", { willReadFrequently: true });
        context.fillText(Math.random(), 10, 10);
        const image = Object.assign(new Image(), { src: canvas.toDataURL() });
        await image.decode();
        context.drawImage(image, 0, 0);
        context.getImageData(0, 0, 1, 1)"""
    result = measure(tmp_path, page_that(tmp_path, drawing), click="#go", warmup=4, steps=24, meter=["unexplained"])
    assert result["verdict"] == "clean"


@pytest.mark.parametrize("ends", ['new Worker("small.json").terminate()', slow("frame")])
def test_the_request_of_a_realm_that_has_ended_holds_no_step_up(tmp_path, ends):
    frame = """const frame = Object.assign(document.createElement("iframe"), { src: "slow" });
        document.body.append(frame); await new Promise((done) => setTimeout(done, 20)); frame.remove()"""
    site = page_that(tmp_path, frame if ends == "frame" else ends)
    result = measure(tmp_path, site, click="#go", warmup=1, steps=3, timeout=6, meter=["workers"])
    assert (result["verdict"], "endless-work" in codes(result)) == ("clean", False)
