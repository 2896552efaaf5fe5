import { draw } from "./widget.js";

const drawings = [];

document.getElementById("go").onclick = () => {
  drawings[0] = draw();
};
