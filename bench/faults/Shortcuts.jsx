import { useEffect, useState } from "react";

function useShortcut(mode) {
  useEffect(() => {
    const pressed = (event) => console.log(mode, event.key);
    document.addEventListener("keydown", pressed); // fault
    // fix: return () => document.removeEventListener("keydown", pressed);
  }, [mode]);
}

export default function Shortcuts() {
  const [mode, setMode] = useState(0);
  useShortcut(mode);
  const step = () => setMode(mode + 1);

  return <input type="button" id="go" value="Go" onClick={step} />;
}
