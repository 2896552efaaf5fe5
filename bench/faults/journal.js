let journal = "";

export default function step() {
  const line = Array.from({ length: 100 }, Math.random).join(" ");
  journal += `${line}\n`; // fault
  // fix: journal = line;
  document.title = journal.length;
}
