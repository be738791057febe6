// Builds and updates elements. A string always becomes text, never markup.

export const byId = (id) => document.getElementById(id);

function builder(namespace) {
  return (tag, attributes = {}, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    for (const child of present(children)) element.append(child);
    return element;
  };
}

export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

// Changes only what differs, so that focus, selected text and tooltips outlast a refresh.
export function show(id, ...children) {
  patchChildren(byId(id), html("div", {}, children));
}

function patchChildren(shown, wanted) {
  const olds = [...shown.childNodes];
  const news = [...wanted.childNodes];
  news.forEach((child, at) => (olds[at] ? patch(olds[at], child) : shown.append(child)));
  for (const extra of olds.slice(news.length)) extra.remove();
}

function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeName !== wanted.nodeName || shown.nodeType === Node.TEXT_NODE) {
    shown.replaceWith(wanted);
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  patchChildren(shown, wanted);
}
