let state = { name: "index", rows: [] };

self.onmessage = ({ data }) => {
  state = { ...state, rows: [...state.rows, { data }] };
  postMessage(state.rows.length);
};
