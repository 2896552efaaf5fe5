"""The first screen leads with the verdict, the tab's size and the largest thing. The trials are recorded ones."""

import shlex

import pytest
from pydantic import TypeAdapter

import recordings
from ortmem.analysis.verdict.judge import make_record
from ortmem.jobs.session import writing
from ortmem.schema.record import AnyTrial, Observed
from ortmem.util.units import format_size
from ortmem.verbs.dispatch import view_of
from ortmem.views import charts


def recorded(name):
    stored = next(iter(recordings.read(next(recordings.FOLDER.glob(f"{name}*.gz"))).values()))
    trial = TypeAdapter(AnyTrial).validate_python(stored["trial"])
    return make_record(trial, Observed.model_validate(stored["observed"]), stored["environment"])


@pytest.fixture
def screen(command, tmp_path):
    def lines(record, *flags, ran="ortmem app dist"):
        with writing(tmp_path / "my results", ran.split()[1], ran, view_of, resume=True) as stored:
            stored.add(record)
        return [line.strip() for line in command("report", "my results", *flags).stdout.splitlines()]

    return lines


def index_of(lines, words):
    return next(index for index, line in enumerate(lines) if words in line)


def test_a_large_tab_leads_with_its_size_and_its_savings(screen):
    record = recorded("large_tabs/the_manuals_example")
    larger, smaller = (format_size(each.bytes) for each in record.result.savings)
    lines, total = screen(record), format_size(record.result.breakdown.total)
    assert lines[0].endswith(f"The tab takes {total}, and the best of 2 fixes saves about {larger}")
    assert (larger in lines[1], index_of(lines, smaller) < index_of(lines, "No leak:"), len(lines) <= 24) == (True,) * 3
    assert shlex.split(lines[index_of(lines, "ortmem advise --")]) == ["ortmem", "advise", "--from", "my results"]
    rows = [line for line in screen(record, "--markdown") if line.startswith("| weights of")]
    assert len(rows) == 2


def test_a_tab_that_a_leak_took_past_its_limit_leads_with_the_leak_and_has_one_size_for_its_end(screen):
    lines = screen(recorded("dying/a_leak_that_ends_its_tab"))
    assert lines[0].endswith("over-budget, with a leak of 32.0 MiB of ArrayBuffers a step")
    assert ("past --max-memory" in lines[1], "tab took" in "".join(lines)) == (True, False)


def test_a_small_leak_in_a_large_tab_has_both_and_the_larger_comes_first(screen):
    record = recorded("large_tabs/free_linear_memory")
    lines = screen(record)
    assert (" leaks 488 B " in lines[0], "The tab takes" in lines[0]) == (True, True)
    assert index_of(lines[2:], "176 MiB") < index_of(lines[2:], "488 B") < index_of(lines[2:], "Where the memory is")


def test_the_command_for_a_model_keeps_the_flags_that_its_verb_has(screen):
    record = recorded("large_tabs/the_manuals_example")
    finding = record.result.finding_data[0].replace(figures={"follow_up": "fit", "dim": "n"})
    model = recorded("dying/a_reload_starts")
    model = model.replace(result=model.result.replace(finding_data=[finding]))
    lines = screen(model, ran="ortmem run 'my model.onnx' --jobs 2 --dim n=9000 --no-explain --ort 1.22.0")
    assert "ortmem fit 'my model.onnx' --dim n=9000 --ort 1.22.0 --grow n" in lines


def test_the_chart_of_a_holders_leak_rises_at_the_headlines_rate():
    record = recorded("holders/the_manuals_example")
    drawn = charts.growth(record, "js_heap", 100)
    rate = drawn["gains"][-1] / (drawn["steps"][-1] - drawn["steps"][0])
    assert rate == pytest.approx(record.result.leaks["js_heap"], rel=0.05)


def test_the_wasm_chart_has_the_models_that_the_first_step_loads():
    record = recorded("libraries/whispers_encoder")
    drawn, first_step = (
        charts.timeline(record, 3000),
        next(each for each in record.observed.samples if each.phase == "step"),
    )
    early = {size for at, size in zip(drawn["x"], drawn["series"]["wasm_size"], strict=True) if at < first_step.time}
    assert len(early - {None}) >= 3


def test_a_death_with_a_line_does_not_guess_where_the_memory_is(screen):
    lines = screen(recorded("dying/a_leak_that_ends"))
    assert (index_of(lines, "Each step leaves"), any("outside wasm" in line for line in lines)) == (2, False)
