import { useReducer } from "react";

function reduce(editor, snapshot) {
  const past = [...editor.past, snapshot];
  // fix: if (past.length > 5) past.shift();
  return { ...editor, past };
}

export default function Undo() {
  const [editor, dispatch] = useReducer(reduce, { text: "", past: [] });

  function step() {
    const snapshot = new Array(500).fill(editor.text.length + 0.5);
    dispatch(snapshot); // fault
  }

  return <input type="button" id="go" value="Go" onClick={step} />;
}
