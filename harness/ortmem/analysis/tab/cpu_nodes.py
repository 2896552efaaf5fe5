"""On WebGPU, a run keeps its tensors on the GPU. If it fills wasm memory all the same, nodes have run on the CPU."""

from itertools import pairwise

from ortmem.analysis import frames
from ortmem.schema.record import FAILURE, SETUP, Observed
from ortmem.schema.trial import Trial
from ortmem.util.units import MIB

CPU_NODES = "cpu_nodes"
"""The name of the detail that lists the nodes which ran on the CPU."""
_MIN_GROWTH = 64 * MIB


def growth_in_gpu_runs(trial: Trial, observed: Observed) -> int:
    """By how much runs on WebGPU raised linear memory, less what is known to be inputs and outputs; 0 if by little."""
    if observed.inventory:
        growth = max(
            (
                session.growth_in_runs - sum(each.bytes for each in session.outputs) - session.largest_input_bytes
                for session in observed.inventory.sessions
                if session.provider == "webgpu"
            ),
            default=0,
        )
    elif "webgpu" in trial.demands:
        runs = ("run", FAILURE) if observed.ending and observed.ending.during == "run" else ("run",)
        rises = (
            frames.largest_memory([after]) - frames.largest_memory([before])
            for before, after in pairwise(observed.samples)
            if after.phase in runs and before.phase in ("create", SETUP)
        )
        growth = max(rises, default=0)
    else:
        return 0
    return growth if growth >= _MIN_GROWTH else 0
