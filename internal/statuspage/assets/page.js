"use strict";

const refreshEvery = 2000;
// A tab in the background shows only its title, and each refresh is a question to the brokers.
const refreshHiddenEvery = 10000;
const patience = 8000;

// A refresh may move the button that the reader is pressing, so it waits for a moment after a press.
let pressedUntil = 0;
let timer;
let refreshing = false;

function show(next) {
  const focused = document.activeElement;
  patch(document.querySelector("main"), next.querySelector("main"));
  // An element loses the focus when it moves, as a pipeline does when its state changes.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// load returns the page as it is now, or null if the member does not answer.
async function load() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(patience) });
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    return response.ok && next.querySelector(".pipeline") ? next : null;
  } catch {
    return null;
  }
}

async function refresh() {
  if (refreshing) return;
  refreshing = true;
  clearTimeout(timer);
  const next = await load();
  refreshing = false;
  timer = setTimeout(refresh, document.hidden ? refreshHiddenEvery : refreshEvery);
  document.title = next?.title ?? "no answer · driftgate";
  document.getElementById("stale").hidden = next !== null;
  if (next && Date.now() >= pressedUntil) show(next);
}

async function copy(button) {
  const command = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    // Over plain HTTP, only localhost has the clipboard API.
    getSelection().selectAllChildren(command);
    const copied = document.execCommand("copy");
    button.textContent = copied ? "Copied" : "Selected";
    if (copied) getSelection().removeAllRanges();
  }
}

document.addEventListener("pointerdown", () => (pressedUntil = Date.now() + 1000));
document.addEventListener("click", (event) => {
  if (event.target.matches(".command button")) copy(event.target);
});
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refresh();
});
timer = setTimeout(refresh, refreshEvery);
