"use strict";

// Nodes with the same key are the same thing at two times. Text goes with the element that it precedes.
function keyOf(node) {
  if (node === null) return "";
  if (node.nodeType !== Node.ELEMENT_NODE) return `${node.nodeName} ${keyOf(node.nextElementSibling)}`;
  return `${node.nodeName} ${node.id || node.dataset.key || node.classList[0] || ""}`;
}

function patchAttributes(shown, next) {
  for (const name of new Set([...shown.getAttributeNames(), ...next.getAttributeNames()])) {
    // The reader decides what is unfolded.
    if (name === "open") continue;
    const value = next.getAttribute(name);
    if (value === null) shown.removeAttribute(name);
    else if (value !== shown.getAttribute(name)) shown.setAttribute(name, value);
  }
}

function patchChildren(shown, next) {
  const unused = new Map();
  for (const child of shown.childNodes) {
    const key = keyOf(child);
    if (!unused.has(key)) unused.set(key, []);
    unused.get(key).push(child);
  }
  const pairs = [...next.childNodes].map((wanted) => [unused.get(keyOf(wanted))?.shift(), wanted]);
  for (const child of [...unused.values()].flat()) child.remove();

  let place = shown.firstChild;
  for (const [kept, wanted] of pairs) {
    if (kept) patch(kept, wanted);
    if (kept === place) place = place.nextSibling;
    else shown.insertBefore(kept ?? wanted, place);
  }
}

// patch makes a shown node equal to the next one, and touches only what differs.
// A selection or the focus therefore stays with what it is on, for as long as that exists.
function patch(shown, next) {
  if (shown.nodeType === Node.ELEMENT_NODE) {
    patchAttributes(shown, next);
    patchChildren(shown, next);
  } else if (shown.nodeValue !== next.nodeValue) {
    shown.nodeValue = next.nodeValue;
  }
}
