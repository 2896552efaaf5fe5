const corner = document.body.appendChild(document.createElement("aside"));

export default function step() {
  corner.insertAdjacentHTML("beforeend", "<p hidden><b>Saved</b> just now</p>"); // fault
  // fix: if (corner.children.length > 3) corner.firstChild.remove();
}
