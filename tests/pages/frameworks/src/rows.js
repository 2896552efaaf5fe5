const table = document.body.appendChild(document.createElement("table"));
const select = (event) => event.target.classList.toggle("selected");

export default function step() {
  const row = document.createElement("tr");
  row.innerHTML = "<td>a</td><td>b</td>";
  row.addEventListener("click", select);
  table.append(row); // fault
}
