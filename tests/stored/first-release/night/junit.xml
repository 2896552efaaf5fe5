<?xml version='1.0' encoding='utf-8'?>
<testsuites name="ortmem nightly" tests="2" failures="0" skipped="0" errors="0">
  <testsuite name="cycle" tests="2" failures="0" skipped="0" errors="0">
    <testcase classname="cycle" name="1.13.1">
      <system-out>clean
No leak over 4 steps.
release() freed 1.02 MiB inside the heap, leaving 2.09 MiB live. Linear memory stays at 16.0 MiB because it cannot shrink: a high-water mark, and the free part is used again.</system-out>
    </testcase>
    <testcase classname="cycle" name="1.14.0">
      <system-out>leak
ort-web 1.14.0 leaks 412 B (5 blocks) of wasm memory per step.
The blocks that survive each step: 1 of 264 B, 2 of 32 B, 1.5 of 40 B, 0.5 of 48 B. They mention "ai.onnx.contrib", "com.microsoft.extensions". `ortmem profile` gives their stacks.
No sessions, workers or outputs pile up, so unless the workload allocates this itself, the fault is the runtime's. Try another version with --ort.
At this rate linear memory reaches its 4.00 GiB limit after about 10,000,000 more steps.
release() freed 1.08 MiB inside the heap, leaving 2.17 MiB live. Linear memory stays at 16.0 MiB because it cannot shrink: a high-water mark, and the free part is used again.
cycle, 1.13.1 to 1.14.0: leaks 412 B of wasm_live per step.</system-out>
    </testcase>
  </testsuite>
</testsuites>
