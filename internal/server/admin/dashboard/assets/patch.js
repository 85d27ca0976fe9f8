/**
 * Makes an element's children like the given ones, and keeps those that are of the same kind.
 * So a button keeps the focus, and a click is not lost to a refresh.
 * @param {Element} parent
 * @param {(Node | string)[]} children
 */
export function patch(parent, children) {
  const wanted = children.filter((child) => child !== "").map((child) => (typeof child === "string" ? new Text(child) : child));
  for (const [i, child] of wanted.entries()) {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (!alike(old, child)) old.replaceWith(child);
    else if (old instanceof HTMLElement && child instanceof HTMLElement) {
      old.className = child.className;
      old.onclick = child.onclick;
      patch(old, [...child.childNodes]);
    } else if (old.nodeValue !== child.nodeValue) old.nodeValue = child.nodeValue;
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * An element with a data-key stands for one thing, so a click never lands on another's button.
 * @param {Node} a
 * @param {Node} b
 */
function alike(a, b) {
  return a.nodeName === b.nodeName && !(a instanceof HTMLElement && b instanceof HTMLElement && a.dataset.key !== b.dataset.key);
}
