import { useState } from "react";
import { createRoot } from "react-dom/client";
import { Search } from "./Search.jsx";

function App() {
  const [searches, setSearches] = useState(0);
  return (
    <main>
      <button type="button" id="search" onClick={() => setSearches(searches + 1)}>
        Search
      </button>
      {searches > 0 && <Search key={searches} query={`memory ${searches % 10}`} />}
    </main>
  );
}

createRoot(document.getElementById("root")).render(<App />);
