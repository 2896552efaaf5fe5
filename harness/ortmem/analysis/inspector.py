"""Takes off the meters what only the inspector's handles keep alive, as Playwright's element handles do."""

from collections.abc import Mapping, Sequence

from ortmem.schema.record import STEP, Sample


def without_handles(samples: Sequence[Sample], rates: Mapping[str, Mapping[str, float]]) -> list[Sample]:
    """`rates` are by source and meter. What is left is judged like any other growth."""

    def lessened(sample: Sample) -> Sample:
        values = {
            source: {
                meter: value - round(rates.get(source, {}).get(meter, 0) * sample.step) for meter, value in read.items()
            }
            for source, read in sample.values.items()
        }
        return sample.model_copy(update={"values": values})

    return [lessened(sample) if sample.phase == STEP else sample for sample in samples]
