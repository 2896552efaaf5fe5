"""What the views of `compare` and `profile` put first, over made-up records."""

from ortmem.analysis.compare import folders
from ortmem.render import markdown
from ortmem.render.blocks import Chart, Section
from ortmem.schema.profile import Frame, Profile, Stack, Stacks
from ortmem.schema.record import Ending
from ortmem.util.units import MIB
from ortmem.verbs.compare import view as compare_view
from ortmem.verbs.profile import digest
from ortmem.views.call_sites import call_sites


def test_a_comparison_has_the_worst_regression_first_and_folds_the_charts_of_many_trials(make_record, make_observed):
    heads = {
        "small-leak": make_observed(meters={"wasm_live": lambda step: 4_000_000 + 480 * step}),
        "peak": make_observed(meters={"wasm_size": lambda _: 64 * MIB}),
        "dies": make_observed(3, ending=Ending(cause="crash", text="gone")),
        "large-leak": make_observed(meters={"wasm_live": lambda step: 4_000_000 + MIB * step}),
    }
    base = [make_record(scenario=name) for name in heads]
    head = [make_record(scenario=name, observed=observed) for name, observed in heads.items()]
    found = folders.compare(base, head, "base")
    assert [each.after.split()[0] for each in found.changes] == ["dies", "large-leak", "peak", "small-leak"]
    sections = [each for each in compare_view.show(found, head) if isinstance(each, Section)]
    assert [each.fold for each in sections if isinstance(each.blocks[0], Chart)] == ["closed", "closed"]


def test_a_profile_has_one_peak(make_record):
    record, profile = make_record(), Profile(peak_live={"run": 90 * MIB, "create": 221 * MIB})
    assert digest.with_the_peak(record.result, profile).peak["wasm_live"] == 221 * MIB
    (said,) = digest.findings(record.result, record.observed, profile, None)
    assert said.sentence.startswith("Live wasm memory peaks at 221 MiB, while a session is created. It reaches 90.0")


def test_a_table_that_is_ordered_by_count_has_the_largest_call_site_too():
    frames = [Frame(name=f"site{number}", kind="named") for number in range(30)]
    often = [Stack((number,), 1000 - number, 4000 - number) for number in range(29)]
    stacks = Stacks(frames=frames, views={"allocated": [*often, Stack((29,), 1, 86 * MIB)]})
    text = markdown.render(call_sites(stacks, Profile()))
    assert "| allocations per step | size per step | call site |" in text
    assert ("| 1 | 86.0 MiB | site29 |" in text, "19 more call sites" in text) == (True, True)
