// React. The mistake: an effect adds a listener, and returns no clean-up.
import { createElement, useEffect, useMemo, useState } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { leaking, onStep, series, stage } from "./page.js";

function Chart({ step }) {
  const points = useMemo(() => series(Float32Array, 65_536, step), [step]);
  const [shown, setShown] = useState(3);
  useEffect(() => {
    const fit = () => setShown(Math.min(points.length, innerWidth));
    addEventListener("resize", fit); // leaks
    if (!leaking) return () => removeEventListener("resize", fit);
  }, [points]);
  return createElement("p", null, points.subarray(0, shown).join(" "));
}

const root = createRoot(stage);
onStep((step) => {
  flushSync(() => root.render(createElement(Chart, { key: step, step })));
  return stage.textContent;
});
