"""Svelte 5."""

from ortmem.analysis.causes.frameworks.framework import Framework

SVELTE = Framework(
    packages=r"svelte",
    tree_fields=("teardown", "outrogroups"),
    declares_state=r"(\w+)(?::[^=]+)?\s*=\s*\$state\b",
    folded=("v",),
    subscribers="reactions",
    how_to_unsubscribe="An effect under $effect.root() never stops by itself: call the function that this returns.",
    effects=(
        (
            r"\$effect(\.pre)?\(",
            "The effect never ends it: return a clean-up function from the effect, which calls {end}.",
        ),
        (r"\bonMount\(", "The component never ends it: return a clean-up function from onMount(), which calls {end}."),
    ),
    file_ending=".svelte",
)
