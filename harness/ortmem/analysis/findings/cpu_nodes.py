"""Names the nodes that ran on the CPU, when runs on WebGPU filled wasm memory."""

from collections.abc import Iterator, Sequence

from ortmem.analysis.findings.case import Case
from ortmem.analysis.tab.cpu_nodes import CPU_NODES, growth_in_gpu_runs
from ortmem.schema.findings import Finding, finding
from ortmem.util.groups import grouped
from ortmem.util.units import counted, format_size

_MOST_OPERATORS = 6
_OF_SHAPES = {"Shape", "Gather", "Unsqueeze", "Squeeze", "Concat", "Slice", "Cast", "Reshape", "Range", "Equal"}
"""ort puts these on the CPU on purpose where they only work out a shape, so they are named last."""


def about_cpu_nodes(case: Case) -> Iterator[Finding]:
    by_operator = grouped(case.observed.detail(CPU_NODES), lambda each: each["op"])
    growth = growth_in_gpu_runs(case.trial, case.observed)
    if not (by_operator and growth):
        return
    operators = sorted(by_operator, key=lambda op: op in _OF_SHAPES)
    named = [_operator(op, [each["node"] for each in by_operator[op]]) for op in operators[:_MOST_OPERATORS]]
    more = len(operators[_MOST_OPERATORS:])
    listed = ", ".join(named) + (f", and {counted(more, 'more operator')}" if more else "")
    sentence = (
        f"A run on WebGPU raised linear memory by {format_size(growth)}. These operators ran on the CPU, which "
        f"puts their tensors in linear memory: {listed}. Try a newer ort-web, which may run them on WebGPU, or export "
        "the model without them."
    )
    yield finding("cpu-nodes", sentence, growth=growth, named=named, more=more or None)


def _operator(op: str, nodes: Sequence[str]) -> str:
    if len(nodes) > 1:
        return f"{op} ({len(nodes)} nodes)"
    return f"{op} (`{nodes[0]}`)" if nodes[0] else op
