import { useEffect, useState } from "react";

export default function Poller() {
  const [job, setJob] = useState(0);
  const step = () => setJob(job + 1);

  useEffect(() => {
    const status = { job, log: new Array(600).fill(0.5) };
    const _timer = setInterval(() => console.log(status), 900_000); // fault
    // fix: return () => clearInterval(_timer);
  }, [job]);

  return <input type="button" id="go" value="Go" onClick={step} />;
}
