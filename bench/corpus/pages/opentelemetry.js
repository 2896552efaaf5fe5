// OpenTelemetry replaces fetch. The mistake: the in-memory exporter is left in, and never reset.
import { FetchInstrumentation } from "@opentelemetry/instrumentation-fetch";
import { InMemorySpanExporter, SimpleSpanProcessor, WebTracerProvider } from "@opentelemetry/sdk-trace-web";
import { leaking, onStep } from "./page.js";

const exporter = new InMemorySpanExporter();
const provider = new WebTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
new FetchInstrumentation({ clearTimingResources: true }).setTracerProvider(provider);
const tracer = provider.getTracer("page");

onStep(async (step) => {
  if (!leaking) exporter.reset();
  const page = await (await fetch("index.html")).text();
  const scores = Array.from({ length: 8192 }, (_, index) => step + index / 7);
  tracer.startSpan(`rank ${step}`, { attributes: { scores } }).end(); // leaks
  await provider.forceFlush();
  return `${exporter.getFinishedSpans().findLast((span) => span.attributes.scores).name} of ${page.length}`;
});
