"""Names the nodes that ran on the CPU, when runs on WebGPU filled wasm memory."""

from collections.abc import Iterator

from ortmem.analysis.findings.case import Case
from ortmem.analysis.tab.cpu_nodes import CPU_NODES, growth_in_gpu_runs
from ortmem.schema.findings import Finding, finding
from ortmem.util.groups import grouped

_MOST_OPERATORS = 6
_OF_SHAPES = {"Shape", "Gather", "Unsqueeze", "Squeeze", "Concat", "Slice", "Cast", "Reshape", "Range", "Equal"}
"""ort puts these on the CPU on purpose where they only work out a shape, so they are named last."""


def about_cpu_nodes(case: Case) -> Iterator[Finding]:
    by_operator = grouped(case.observed.detail(CPU_NODES), lambda each: each["op"])
    growth = growth_in_gpu_runs(case.trial, case.observed)
    if not (by_operator and growth):
        return
    operators = sorted(by_operator, key=lambda op: op in _OF_SHAPES)
    named = []
    for op in operators[:_MOST_OPERATORS]:
        first, *others = by_operator[op]
        named.append(
            f"{op} ({len(others) + 1} nodes)" if others else f"{op} (`{first['node']}`)" if first["node"] else op
        )
    yield finding(
        "cpu-nodes",
        "A run on WebGPU raised linear memory by {growth:size}. These ran on the CPU, so their tensors lie there: "
        "{named:list}[, and {more:count} more operators]. Try a newer ort-web, which may have them on WebGPU, or "
        "export the model without them.",
        growth=growth,
        named=named,
        more=len(operators[_MOST_OPERATORS:]) or None,
    )
