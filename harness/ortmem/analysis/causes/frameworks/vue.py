"""Vue 3."""

from ortmem.analysis.causes.frameworks.framework import Framework

VUE = Framework(
    packages=r"vue|@vue/.*|pinia",
    tree_fields=("__v_isVNode", "subTree"),
    declares_state=r"(\w+)(?::[^=]+)?\s*=\s*(?:ref|reactive|shallowRef|shallowReactive)\b",
    folded=("_value", "_rawValue"),
    subscribers="subs",
    how_to_unsubscribe="A watcher made outside a component's set-up never stops: call what watch() returns.",
    effects=(
        (r"\bwatch(Effect|PostEffect)?\(", "The watcher never ends it: call {end} in onWatcherCleanup()."),
        (r"\bonMounted\(", "The component never ends it: call {end} in onUnmounted()."),
    ),
    file_ending=".vue",
)
