// Building elements. Strings only ever become text nodes, so no data is read as markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const keycap = (key) => html("kbd", { "aria-hidden": "true" }, key);

/** Writing the same text again would clear a selection, and have a screen reader repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Give `parent` these children by changing only what differs, so that a selection elsewhere stays. */
export function patch(parent, children) {
  children.forEach((child, place) => {
    const old = parent.childNodes[place];
    if (!old) return parent.append(child);
    if (!old.cloneNode().isEqualNode(child.cloneNode())) return old.replaceWith(child);
    patch(old, [...child.childNodes]);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

/** A name that may wrap after its underscores, rather than in the middle of a word. */
export const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, html("wbr")]);
