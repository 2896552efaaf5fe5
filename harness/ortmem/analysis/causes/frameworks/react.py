"""React."""

from ortmem.analysis.causes.frameworks.framework import Framework, Setter

REACT = Framework(
    packages=r"react|react-dom|scheduler|next|zustand|jotai|immer|(react-)?redux|@reduxjs/.*",
    tree_fields=("memoizedProps", "$$typeof", "baseQueue"),
    declares_state=r"(\w+)\s*(?:,\s*\w+\s*\])?\s*=\s*(?:React\.)?use(?:State|Reducer|Ref)\b",
    folded=("current",),
    setters=(
        Setter("lastRenderedState", ("dispatch", "bound_function"), handed_out="dispatch"),
        Setter("state", ("updater", "enqueueSetState")),
    ),
    effects=(
        (
            r"\buse(Layout)?Effect\(",
            "The effect never ends it: return a clean-up function from the effect, which calls {end}.",
        ),
        (r"\bcomponentDidMount\(", "Call {end} in componentWillUnmount()."),
    ),
)
