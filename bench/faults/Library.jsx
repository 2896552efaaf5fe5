import { create } from "zustand";

const useLibrary = create((set) => ({
  vectors: [],
  add: (vector) => {
    set((library) => ({ vectors: [...library.vectors, vector] })); // fault
    // fix: set((library) => ({ vectors: library.vectors.slice(-5) }));
  },
}));

export default function Library() {
  const add = useLibrary((library) => library.add);
  const step = () => add(new Float32Array(768));

  return <input type="button" id="go" value="Go" onClick={step} />;
}
