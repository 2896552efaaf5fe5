"""The words for each code of finding.

A sentence is one or more parts. After the first, a part is left out if one of its figures is missing. After a colon,
a figure names its form: one of those in `rendering.py`, `value` for the unit of the finding's meter, `if` for
nothing, or else a noun to count with.
"""

_PER_STEP = (" per ", "{failing:if}failed ", "step", ", in {source} ({script})", "{in_the_page:if}, in the page", ".")
_WHO = ("", "{who} leaks", "{is_unknown:if}Something keeps")

ALLOCATORS = {
    "wasm": "wasm linear memory",
    "v8": "the JavaScript heap",
    "compiler": "the working memory of V8's compiler",
    "malloc": "the browser's malloc",
    "partition_alloc": "buffers and strings (partition_alloc)",
    "blink_gc": "DOM objects (blink_gc)",
    "blob_storage": "Blob storage",
    "canvas": "canvas pixels",
    "gpu": "GPU resources",
    "shared_memory": "shared memory",
    "footprint": "its private memory",
    "other": "no allocator that reports",
}
"""The parts of a process's memory, in words."""

SENTENCES: dict[str, tuple[str, ...]] = {
    "text": ("{text}",),
    # The verdict, and how far it reaches.
    "clean": (
        "No leak",
        " in {meters:meters}",
        ": nothing grew",
        " by more than {floor:size} a step",
        " in {steps:step}",
        ", among the meters",
        "{has_settled:if}, apart from what stayed within bounds",
        ".",
        "{wasm_is_level:if} Live wasm memory did not grow at all.",
    ),
    "account-floors": (
        "Outside the meters, growth would have shown from {footprint:size} a step in one of the browser's processes",
        ", and from {allocator:size} in one of their allocators",
        ".",
        "{is_coarse:if} Chromium gave no figures for its allocators, as happens while a wasm thread blocks.",
    ),
    "unattributed": (
        "The {source} process grew by {rise:size}, in {allocator:allocator}, and no meter explains it.",
        " These steps do not tell whether that goes on. Try --steps {suggested}.",
        "{reload:if} The browser keeps things from one load to the next, and its share cannot be told from the "
        "page's. Measure without --reload.",
        "{attach:if} That process serves the browser's other tabs too. Close them, or measure without --attach.",
        "{compiler:if} V8's compiler may hold that much: it was still busy, and its share is not known "
        "closely enough. Take more --steps.",
        "{pile:if} It may belong to the things that pile up, whose size no meter has.",
    ),
    "process-unexplained": (
        "{title:capital} grows by {rate:size} a step, and no meter here explains it.",
        "{is_a_tab:if} It may be a compiler at work, or a leak in JavaScript. More --steps, or Chromium, can tell.",
    ),
    "time-limit": (
        "The time limit of {seconds:time} ended the trial after {steps:step}",
        " of the {needed:count} that a verdict needs",
        ".",
        " Until then, {title} grew by {rate:value} a step.",
        " To take them all, give --time-limit {enough}",
        "; or settle for --steps {fewer}",
        ".",
    ),
    "memory-limit": (
        "The steps were ended after {steps:count} of {needed:count} to keep the tab alive, since its memory had "
        "grown so much. --steps takes a fixed number.",
    ),
    "established": ("What {steps:step} did establish: no growth in {meters:meters}.",),
    "over-budget": (
        "{title:capital} peaked at {peak:value}",
        "{at_least:if} or more",
        ", ",
        "{excess:value} ",
        "over its budget of {limit:value}.",
    ),
    "too-early": ("Too early to tell after {steps:step}: the first {warmup:count} are warm-up. Run more.",),
    "too-short": (
        "{steps:step} cannot tell a leak from a one-off in {meters:meters}. Raise --steps, or leave it out.",
    ),
    "unclear": (
        "{title:capital} changed by {rise:value} over {steps:step}, neither steadily nor to a level that it stays at.",
        "{slowing:if} It is slowing, as a cache that fills does.",
        " Try --steps {suggested}.",
    ),
    "blind": ("Not measured, so a leak there would go unseen: {meters:meters}. The reason: {reason}.",),
    "opaque": (
        "Live bytes were not measured in {size:size} of linear memory, whose allocator is not Emscripten's or Rust's.",
        "{unchanged:if} It was the same size after warm-up.",
        " It was {before:size} after warm-up.",
        "{can_waive:if} To judge the rest without it, name the meters to judge.",
    ),
    "by-hand": (
        "A page opened by hand cannot read JavaScript memory, so a leak there would go unseen. Nor can it force a "
        "collection, so a dropped GPU buffer or wasm memory counts until the next. `ortmem run` has neither limit.",
    ),
    "other-engine": (
        "In {engine}, JavaScript, ArrayBuffers, the DOM and the browser's own memory are not measured, so a leak there "
        "would go unseen.",
        " The device says that it is {device}. Its processes cannot be read or limited, and no collection can be "
        "forced, so a dropped GPU buffer or wasm memory counts until the next.",
    ),
    "shared-browser": (
        "The browser is not ortmem's, and may have other tabs. So only its renderer's growth can be a leak here, "
        "and --max-memory ends none of its processes.",
        "{is_remote:if} It is not on this machine, so no process memory was read.",
    ),
    "ort-version": (
        "The application loads ort-web {version}.",
        " Of that version's known leaks it shows {shown:list}.",
        " Known leaks of that version which it did not show: {others:list}.",
        "{is_clean:if} ortmem has measured no leak in that version.",
        "{is_unknown:if} ortmem has not measured that version.",
    ),
    "ort-version-unknown": ("The application runs an ort-web that does not say its version.",),
    "watched": ("A step is {milliseconds:duration} of watching.",),
    "per-minute": (
        "Growth in {title}: {rate:value} a minute.",
        " At this rate {event} in about {seconds:time}.",
    ),
    "steps-failed": (
        "",
        "{at_load:if}Before the first step, ",
        "In step {step}, ",
        "{load}",
        "the page did not catch {thrown}",
        ", in {source} ({script})",
        ".",
        " Something failed in {failed:count} of {steps:step}.",
        "{never_ran:if} None of the page's code ran in any step.",
        " There are {others:count} more kinds of failure in the trial's record.",
    ),
    "excuse-it": (
        "Steps that fail cannot show that nothing leaks. Mend that; or if it is harmless, --ignore-error it.",
    ),
    "base-path": (
        "The folder has that file without {path}, so the page seems to be built for that base path. A folder is "
        "served at /: build it for that, or serve it under {path} yourself and give its URL.",
    ),
    "idle-steps": (
        "From step {step} on, none of the page's code ran and nothing in it changed. Use an action that does its work "
        "each time.",
    ),
    "endless-work": (
        "Work that ",
        "{at_load:if}the page began as it loaded",
        "step {step} began",
        " was still going after {seconds:time} ({kinds:list}), and was not waited for again. If it is only slow, add "
        "--wait-for or raise --timeout.",
    ),
    "far-off-timer": (
        "Step {step} left a timer of {seconds:time} pending, which is too far off to wait for. If it does part of the "
        "work, add --wait-for.",
    ),
    "ignored-errors": ("Ignored as asked: {errors:quotes}.",),
    "not-served": ("The page was refused {refusal}. If it needs that, serve it yourself and give the URL.",),
    "nothing-found": (
        "No WebAssembly memory or WebGPU device was found. If the page should have one, check the action.",
    ),
    # Leaks.
    "cause": (
        "",
        "{each:if}Each step leaves {things} behind",
        "About one step in {every:count} leaves {things} behind",
        "{sometimes:if}Now and then a step leaves {things} behind",
        ": {size:size} a step",
        ", in {source} ({script})",
        "{in_the_page:if}, in the page",
        ".",
        "\nIt is made at {statement}",
        "\nIt is made in the function that begins at {start}",
        ", in {function}()",
        ", through {through}",
        "\nIt is made inside {package}.",
        "{statement:if}.",
        "{start:if}.",
        "\n    {code}",
        "\nIt is held by {path}",
        ", declared at {declared}",
        " and added to at {added}",
        "{path:if}.",
        "\n    {adding}",
        "\n{remedy}",
    ),
    "more-causes": ("The JSON's `causes` has {count:count} more, which are smaller.",),
    "no-source-map": ("{file} is minified and has no source map. With one, the lines above would be your own.",),
    "untraced": ("The leak was not traced to a line. {reason}",),
    "inspectors": (
        "Some objects are kept only by the inspector, as a Playwright call that returns a handle does. They are not "
        "the page's, and were taken off its growth. Locators keep nothing.",
    ),
    "known-leak": (
        "ortmem has measured such a leak in `{scenario}` on {first} to {last}",
        ". {fixed_in} is fixed: upgrade",
        "{is_open:if}, the newest release in its table",
        ".",
    ),
    "pile-up": (
        "{things}",
        "{is_one:if} was",
        "{are_several:if} were",
        " never {ended}",
        ", {size:size} each",
        " ({rate:count} per step)",
        ". The fault is the application's.",
        " {remedy}",
    ),
    "wasm-leak": (*_WHO, " {rate:size}", " ({count:block})", " of wasm memory", *_PER_STEP),
    "wasm-blocks-leak": (*_WHO, " {rate:block} of wasm memory", *_PER_STEP),
    "opaque-leak": (
        "Linear memory",
        " of {module}",
        " grows by {rate:size}",
        *_PER_STEP,
        " Its allocator cannot be read, so this is the memory's size and not its live bytes.",
    ),
    "stack-leak": (
        *_WHO,
        " {rate:size} of wasm stack",
        *_PER_STEP,
        " The heap does not show this. It happens when runs overlap: await each run() before the next.",
    ),
    "gpu-leak": (*_WHO, " {rate:value} of {title}", *_PER_STEP, " {remedy}"),
    "malloc-leak": ("{runtime} leaks {rate:size} of malloc memory", *_PER_STEP[:3], ", with no browser."),
    "javascript-leak": (
        "The page keeps {rate:value} of {title}",
        *_PER_STEP,
        "{is_unexplained:if} Look for what keeps a reference: a list, a map, a listener.",
    ),
    "growth": ("Growth in {title}: {rate:value}", *_PER_STEP, " {remedy}"),
    "unexplained-leak": (
        "The {source} process grows by {rate:size} per step, in {allocator:allocator}, and no meter explains it. "
        "Look for what the page has the browser keep: Blobs, queued messages, decoded media.",
    ),
    "held-by": (
        "The new blocks are held by {holder}",
        "{is_unreached:if}: they are lost, or only JavaScript has their addresses",
        ".",
        "{is_returned:if} Teardown gave them back.",
        "{is_kept:if} Teardown did not give them back.",
    ),
    "follows-inputs": (
        "",
        "{grow:if}The input grows from run to run",
        "{vary:if}The input's size varies from run to run",
        ", and ort's cache of {title} follows it. Limit the input's length, or pad it to a few fixed sizes.",
    ),
    "blame-patterns": (
        "With enableMemPattern, a session keeps a pattern for each shape that it has run, and the shapes keep "
        "changing. Drop that option.",
    ),
    "blame-outputs": (
        "Runs leave outputs on the GPU, and ortmem cannot count an application's. Check that each is disposed; the "
        "evidence does not say whose fault this is.",
    ),
    "blame-module": ("That memory is not ort-web's. Look for objects of that library which are never freed.",),
    "blame-unknown": ("The evidence does not say whose fault this is.",),
    "could-be-a-cache": (
        "A cache that takes more than {steps:step} to fill would look the same. If there is one, raise --steps.",
    ),
    "survivors": (
        "The blocks that stay are ",
        "{has_more:if}mostly ",
        "of {sizes:sizes}",
        ".",
        " They mention {strings:quotes}.",
        "{can_profile:if} `ortmem profile` gives their stacks.",
    ),
    "runtime-at-fault": (
        "The fault is the runtime's",
        "{after_failures:if}: it does not free what a failed call held. Avoid the failure, or use the jspi bundle",
        "{is_unknown:if}. Try another version",
        "{has_flag:if} with --ort",
        ".",
    ),
    "limit": ("At this rate {event} after about {steps:roughly} more steps.",),
    "expected-error": ("Each step fails with: {error}",),
    # Growth that is no leak.
    "settled": (
        "{title:capital} rose by {rise:value} and then stayed within bounds, as a cache does, to the last step.",
    ),
    "not-judged": ("Note: {title} grows by {rate:value} a step, which does not count towards this verdict.",),
    "kept-traffic": (
        "The renderer's buffers grow by {growth:size} a step, while the page loads {traffic:size} a step. Playwright "
        "has the browser keep a copy of each response, as DevTools does, so that is not counted as the page's leak.",
    ),
    "account": (
        "The tab's process holds {footprint:size} of its own: {parts:parts}.",
        "{parts_exceed:if} The parts add up to more, because they can include pages that are not in memory.",
        "{keeps_responses:if} The buffers include traffic that Playwright has it keep.",
        " The browser's other processes hold {others:size}.",
    ),
    "reloads": ("Over {reloads:reload} the renderer went from {first:size} to {last:size}.",),
    # Levels.
    "generation": (
        "Loaded, it holds {loaded:size}; after the prompt, {prompted:size}; and after {tokens:token} more, "
        "{generated:size}. That is {per_token:size} a token, counting {meters:list}.",
        " The runs themselves took linear memory to {size:size}.",
    ),
    "quiet": ("After the work, the process was quiet within {seconds} s, and used {used:duration} of CPU time.",),
    "busy-while-idle": (
        "After the work had ended, the process used {used:duration} of CPU time in {seconds} s",
        "{is_still_busy:if}, and was still busy",
        ".",
        ' Most of that was in threads named "{thread}".',
        "{is_compiler:if} Most of that was in the browser's compiler, whose memory is outside the wasm heap.",
        " As the work ended, the browser's compiler held {compiling:size}, which is outside the wasm heap.",
        " The process went from {loaded:size} to a peak of {peak:size}, with {wasm:size} of linear memory.",
        "{can_advise:if} `ortmem advise --engine webkit` measures the remedies.",
    ),
    "sampled-peak": (
        "The budget on {title} was checked against the highest sample, {peak:value}. "
        "It may have been higher in between",
        "{stops:if}, although it was also read as each download ended and as each create and run began",
        ".",
        "{in_wasm:if} A budget on linear memory (`wasm_size`) has no such gap.",
    ),
    "bounded-peak": ("{title:capital} peaked at between {least:size} and {most:size}, which is within its budget.",),
    "allocations": (
        "A step makes {allocations:allocation} ({size:size}) and {frees:free}",
        "; the busiest makes {busiest:count}",
        ". The difference matches a count of the heap's blocks",
        "{is_exact:if} exactly",
        " to within {residual:block}",
        ".",
    ),
    "allocations-unmeasured": ("Allocations were not measured: {reason}.",),
    "high-water": (
        "{freed_by} freed {freed:size} inside the heap, leaving {live:size} live. Linear memory stays at {size:size} "
        "because it cannot shrink: a high-water mark, and the free part is used again.",
    ),
    "mostly-free": (
        "Only {live:size} of {size:size} of linear memory is live. The rest is a high-water mark: it is free for ort "
        "to use, but linear memory cannot shrink.",
    ),
    "fragmented": (
        "The heap is fragmented: {holes:size} lie in holes between live blocks",
        ", and they grow by {rate:size} a step",
        ". A request over {largest:size} makes linear memory grow.",
    ),
    "given-back": (
        "{workers:worker} held {size:size} of linear memory",
        "{is_past_limit:if}, more than one wasm memory can",
        ". With them ended, the renderer went from {held:size} to {end:size}; it began at {start:size}.",
    ),
    "footprint": (
        "Creating a session grew the process by {peak:size} at its peak, and by {created:size}",
        " ({created_live:size} live)",
        " at rest. After the last release it is {end:size}",
        " ({end_live:size} live)",
        " above where it began.",
    ),
    "reported": ("The workload reports: {figures:figures}.",),
    # Early ends.
    "ended": ("{error}",),
    "thrown": ("{where} failed: {error}",),
    "no-provider": ("The {provider} provider cannot start here. {remedy}",),
    "model-too-new": (
        "{runtime} cannot run this model: its format, opset, operators or types are newer than the build or unknown "
        "to it. Try a later version, or export with an older opset.",
    ),
    "stack-overflow": ("The wasm stack overflowed into ort's own data, which broke the runtime.",),
    "stuck": (
        "",
        "{in_browser:if}The page is spinning or waits for a promise that never settles. ",
        "If it is only slow, raise --timeout.",
    ),
    "outside-wasm": (
        "The memory is outside the wasm heap, which was {size:size}: it is in JavaScript, on the GPU, or the "
        "browser's own, as when V8 compiles a very large wasm function.",
    ),
    "inside-wasm": ("Most of it is wasm linear memory, which had reached {size:size}.",),
    "sessions-fitted": ("{sessions:session} fitted, then: {error}",),
    "ran-out": ("Memory ran out: {error}",),
    "tensor-too-large": ("A tensor would take 4 GiB or more, which no wasm memory holds. Use smaller inputs.",),
    "heap-at-the-end": (
        "Linear memory reached {size:size} ({size:count} bytes)",
        " of a declared limit of {limit:size}",
        ": {live:size} live and {free:size} in holes, of which the largest is {largest:size}.",
    ),
    "guessed-inputs": (
        "ortmem guessed inputs, and the model may need others.",
        " These sizes failed too: {sizes:list}.",
        " Flags like these set them:{inputs:lines}",
    ),
    "guessed-shapes": (
        "ortmem guessed these sizes: {shapes:list}",
        " and {more:count} more",
        ". Memory depends on them: set yours with --dim or --shape.",
    ),
    "other-shapes": (
        "The shapes that ortmem guessed first",
        "{is_the_first:if} for the model",
        " failed. It ran as with `{flags}`.",
    ),
    # Profiles and advice.
    "leaking-stacks": (
        "In a second, shorter trial, the leaking stacks add up to {size:size} ({blocks:block}) per step. "
        "The most, {most:size}, comes from {site}.",
    ),
    "peak-tensors": (
        "A run peaks at {total:size} in the node {node} ({op}): {weights:size} of weights and runtime, "
        "{tensors:size} of tensors, {scratch:size} of scratch and {inputs:size} of inputs.",
        " The largest tensors then:{largest:lines}",
    ),
    "latency": (
        "A run takes {median:duration} at the median, {p99:duration} at the 99th percentile and {max:duration} at "
        "most, over {runs:run} of the untouched binary.",
    ),
    "peak-live": ("Live wasm memory peaks at {peaks:peaks}", "; between calls, the most was {sampled:size}", "."),
    "remedy": (
        "With {name}: {allocations:allocation} per step, ",
        "{is_same:if}no change",
        "{more:count} more",
        "{fewer:count} fewer",
        ".",
    ),
    "unmeasured": ("Not measured: {part}. {reason}",),
    "rejected": ("Rejected. {reason}",),
}
