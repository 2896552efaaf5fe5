"""The words that ortmem prints, in golden files. Other tests look at codes and figures."""

import shutil

import pytest
from pydantic import TypeAdapter

import recordings
from ortmem.analysis.verdict.judge import judge
from ortmem.schema.record import AnyTrial, Observed
from support import STORED


def test_the_findings_of_recorded_trials(golden):
    """One sentence for each code and each set of figures that it was raised with."""
    sentences, trial_of = {}, TypeAdapter(AnyTrial).validate_python
    for path in sorted(recordings.FOLDER.rglob("*.gz")):
        for stored in recordings.read(path).values():
            for each in judge(trial_of(stored["trial"]), Observed.model_validate(stored["observed"])).finding_data:
                sentences.setdefault((each.code, *sorted(each.figures)), each.sentence)
    golden("findings.txt", "".join(f"[{key[0]}]\n{sentences[key]}\n\n" for key in sorted(sentences)))


@pytest.mark.parametrize(
    "stored",
    [*(f"first-release/{name}" for name in ("run", "bisect", "profile", "advise", "night")), "rules-6/compare"],
)
def test_each_verbs_view(command, golden, tmp_path, stored):
    name = shutil.copytree(STORED / stored, tmp_path / stored.partition("/")[2]).name
    golden(f"{name}.txt", command("report", name).stdout)
    golden(f"{name}.md", command("report", name, "--markdown").stdout)
