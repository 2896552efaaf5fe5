const [query, file, said] = ["[name=query]", "[type=file]", "#said"].map((each) => document.querySelector(each));
const answers = new Map();
const searches = [];

document.getElementById("search").onsubmit = (event) => {
  event.preventDefault();
  if (document.getElementById("secret").value !== "open sesame") throw new Error("not logged in");
  searches.push(new Float32Array(4096));
};
document.querySelector("button").onclick = async () => {
  const text = `${query.value} ${await file.files[0].text()}`;
  if (!answers.has(text)) answers.set(text, new Float32Array(2048));
  said.textContent = text;
};
