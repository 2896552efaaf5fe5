// What `measure/engines/relayed.py` asks of a trial's page, in a browser that ortmem cannot reach into.

import { Sampler } from "./sampler.js";

const sampler = new Sampler();

ortmemProbe.reload = () => setTimeout(() => location.reload());
ortmemProbe.relay = ([method, argument]) => sampler.relay(method, argument);
for (const signal of JSON.parse(document.body.dataset.signals ?? "[]")) ortmemProbe.signal(signal);
