"""Stacks as a file for speedscope, in its "sampled" form."""

import json
from collections.abc import Mapping, Sequence

from ortmem.schema.profile import VIEW_TITLES, Stacks, is_counted_view, weight_of
from ortmem.schema.record import Record
from ortmem.schema.titles import Titles

FILE = "profile.speedscope.json"


def document(records: Sequence[Record], by_trial: Mapping[str, Stacks]) -> str:
    numbers: dict[str, int] = {}
    profiles, names = [], Titles(records)
    for record in records:
        stacks = by_trial.get(record.id)
        for view, found in stacks.views.items() if stacks else ():
            drawn = [stack for stack in found if weight_of(view, stack) > 0]
            labels = [[stacks.frames[number].label for number in reversed(each.frames)] for each in drawn if stacks]
            weights = [weight_of(view, stack) for stack in drawn]
            profiles.append(
                {
                    "type": "sampled",
                    "name": f"{names.title(record)}: {VIEW_TITLES[view]}",
                    "unit": "none" if is_counted_view(view) else "bytes",
                    "startValue": 0,
                    "endValue": sum(weights),
                    "samples": [[numbers.setdefault(label, len(numbers)) for label in path] for path in labels],
                    "weights": weights,
                }
            )
    return json.dumps(
        {
            "$schema": "https://www.speedscope.app/file-format-schema.json",
            "exporter": "ortmem",
            "shared": {"frames": [{"name": label} for label in numbers]},
            "profiles": profiles,
        }
    )
