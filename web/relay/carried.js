// What `measure/engines/carried.py` asks of a trial's page, in a browser that ortmem cannot reach into.

import { Sampler } from "./sampler.js";

const sampler = new Sampler();

ortmemProbe.reload = () => setTimeout(() => location.reload());
ortmemProbe.relay = async ([method, argument]) => {
  const answers = await sampler.askAll(method, argument);
  const { sources, workers } = sampler;
  return { answers, sources, workers, facts: { ...sampler.facts, ...ortmemProbe.facts } };
};
for (const cue of JSON.parse(document.body.dataset.cues ?? "[]")) ortmemProbe.cue(cue);
