for (const button of document.querySelectorAll("button")) {
  button.onclick = async () => {
    document.querySelector("output").textContent = await chrome.runtime.sendMessage(button.id);
  };
}
if (location.hash === "#timer") chrome.runtime.sendMessage("timer");
