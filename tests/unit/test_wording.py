"""The words that ortmem prints, in golden files. Other tests look at codes and figures."""

import re
import shutil

import pytest
from pydantic import TypeAdapter

import recordings
from ortmem.analysis.verdict.judge import judge
from ortmem.schema.record import AnyTrial, Observed
from ortmem.verbs import VERBS
from support import ROOT, STORED


def test_the_findings_of_recorded_trials(golden):
    """One sentence for each code, each set of figures that it was raised with, and each unit of its rate."""
    sentences, trial_of = {}, TypeAdapter(AnyTrial).validate_python
    for path in sorted(recordings.FOLDER.rglob("*.gz")):
        for stored in recordings.read(path).values():
            for each in judge(trial_of(stored["trial"]), Observed.model_validate(stored["observed"])).finding_data:
                unit = each.figures.get("unit", "")
                sentences.setdefault((each.code, *sorted(each.figures), unit), each.sentence)
    golden("findings.txt", "".join(f"[{key[0]}]\n{sentences[key]}\n\n" for key in sorted(sentences)))


@pytest.mark.parametrize(
    "stored",
    [*(f"first-release/{name}" for name in ("run", "bisect", "profile", "advise", "night")), "rules-6/compare"],
)
def test_each_verbs_view(command, golden, tmp_path, stored):
    name = shutil.copytree(STORED / stored, tmp_path / stored.partition("/")[2]).name
    printed = command("report", name).stdout
    assert len(printed.splitlines()) <= 15
    golden(f"{name}.txt", printed)
    golden(f"{name}.md", command("report", name, "--markdown").stdout)


def test_the_reference_of_flags(golden):
    """docs/reference/flags.md is made from the requests. A flag that several verbs share has one row."""
    verbs = {}
    for verb in VERBS:
        for field in verb.flags():
            flag = field.metadata["flag"]
            spelled = " ".join(filter(None, [flag.name, flag.metavar])).replace("|", "\\|")
            if flag.name and flag.help and field.name not in verb.unlisted:
                verbs.setdefault((spelled, verb.helps.get(field.name, flag.help)), []).append(verb.verb)
    rows = [f"| `{flag}` | {text} | {', '.join(names)} |\n" for (flag, text), names in sorted(verbs.items())]
    head = (
        "# Flags\n\nEvery verb takes `--verbose`. Each that has results also takes `--json` or `--markdown`, `--open` "
        "for the report, and `--exit-zero`.\n\n| Flag | Meaning | Verbs |\n| --- | --- | --- |\n"
    )
    golden(ROOT / "docs" / "reference" / "flags.md", head + "".join(rows))


def test_every_link_of_the_manual_leads_somewhere():
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)}

    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            file = page.parent / name if name else page
            broken += [] if file.exists() and (not anchor or anchor in anchors(file)) else [(page.name, name, anchor)]
    assert broken == []


def test_a_test_holds_each_output_that_the_manual_shows():
    tests = "".join(file.read_text("utf-8") for file in (ROOT / "tests" / "browser").glob("*.py"))
    pages = [each for each in ROOT.glob("docs/**/*.md") if "```text" in each.read_text("utf-8")]
    held = {"tutorial.md", *re.findall(r'documented\("(.+?)"', tests)}
    assert {each.relative_to(ROOT / "docs").as_posix() for each in pages} == held
