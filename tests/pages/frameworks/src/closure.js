function createIndex() {
  let entries = [];
  return (vector) => {
    entries = [...entries, { vector }]; // fault
    return entries.length;
  };
}

const add = createIndex();

export default function step() {
  const vector = new Float32Array(1000);
  document.title = add(vector);
}
