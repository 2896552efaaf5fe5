"""What is made of Chromium's answers, where its versions and builds differ."""

import asyncio

from ortmem.measure.engines.chromium import reading
from ortmem.measure.engines.chromium.dumps import by_process
from ortmem.measure.engines.chromium.realm import WORKER, Realm
from ortmem.util.background import run_blocking
from ortmem.util.units import MIB


def process(pid, name, **segments):
    nodes = {f"shared_memory/{key}": size for key, size in segments.items()} | {"shared_memory": sum(segments.values())}
    allocators = {path: {"attrs": {"size": {"value": f"{size:x}"}}} for path, size in nodes.items()}
    dump = {"allocators": allocators, "process_totals": {"private_footprint_bytes": f"{20 * MIB:x}"}}
    return [{"pid": pid, "name": "process_name", "args": {"name": name}}, {"pid": pid, "args": {"dumps": dump}}]


def test_a_dump_counts_nothing_that_taking_it_made_and_not_the_browsers_interface():
    events = [
        *process(1, "Renderer", a=4 * MIB, pixels=3 * MIB),
        *process(2, "Renderer", b=4 * MIB),
        *process(3, "Renderer", c=4 * MIB, pixels_of_a_frame=MIB),
        *process(4, "WebUI Top Renderer", d=4 * MIB),
        *process(5, "Service: tracing.mojom.TracingService", **dict.fromkeys("abcd", 4 * MIB)),
    ]
    assert by_process(events, 1) == {
        "renderer": {"footprint": 20 * MIB, "shared_memory": 3 * MIB},
        "other renderer": {"footprint": 40 * MIB, "shared_memory": MIB},
    }


def test_shared_memory_counts_once_and_the_browsers_caches_apart():
    def figures(**sizes):
        return {"attrs": {name: {"value": f"{size:x}"} for name, size in sizes.items()}}

    events = [
        *process(1, "Renderer", images=3 * MIB, tiles=2 * MIB, transfers=5 * MIB),
        *process(2, "Browser", images=3 * MIB, own=2 * MIB),
        *process(3, "GPU Process", tiles=2 * MIB, transfers=5 * MIB),
    ]
    events[1]["args"]["dumps"]["allocators"] |= {
        "shared_memory/images": figures(size=3 * MIB, virtual_size=4 * MIB),
        "shared_memory/transfers": figures(size=5 * MIB, virtual_size=8 * MIB),
        "discardable/child_0x1": figures(size=2 * MIB, virtual_size=4 * MIB),  # the rest of the 3 MiB is free
        "cc/tile_memory": figures(size=2 * MIB),
    }
    found = {name: sizes.get("shared_memory") for name, sizes in by_process(events, 1).items()}
    assert found == {"renderer": 5 * MIB, "browser": 2 * MIB, "GPU": None}
    assert by_process(events, 1)["renderer"]["image_cache"] == 5 * MIB


def test_a_thread_that_does_not_answer_is_waited_for_once_and_read_when_it_does(monkeypatch):
    monkeypatch.setattr(reading, "_BLOCKED_S", 0.2)
    asked = []

    class Thread:
        answers = asyncio.Event()

        async def send(self, method):
            asked.append(method)
            await self.answers.wait()
            return {"usedSize": MIB}

    async def read():
        thread = Realm("worker-1", WORKER, Thread())
        silent = [await reading._read_blocked(thread) for _ in range(3)]
        Thread.answers.set()
        await thread.usage
        return silent, await reading._read_blocked(thread)

    silent, answered = run_blocking(read())
    assert [each.failed for each in silent] == [{"thread_js_heap": "worker-1 did not answer"}] * 3
    assert (answered.values, len(asked)) == ({"worker-1": {"thread_js_heap": MIB}}, 2)
