const transcripts = [];

chrome.runtime.onMessage.addListener((name, _, answer) => {
  if (name !== "keep") return;
  transcripts.push(Array.from({ length: 2000 }, (_, index) => ({ index })));
  answer(transcripts.length);
});
