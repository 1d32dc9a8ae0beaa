// Text reaches the page only as text nodes and attribute values, so nothing that a user wrote can become markup.

/**
 * Makes an element. A child that is false, null or undefined is left out.
 * @param {string} name a tag, with any classes after dots
 * @param {Record<string, string | number | boolean>} attributes
 * @returns {Element}
 */
export function element(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = ["svg", "polyline"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== false) made.setAttribute(key, value === true ? "" : value);
  }
  made.append(...present(children));
  return made;
}

/** Makes an element that has no attributes. */
export const h = (name, ...children) => element(name, {}, ...children);

const present = (children) => children.flat(3).filter((c) => c !== false && c != null);

/**
 * Gives an element these children, and touches only what differs, so that focus and selection outlast a refresh.
 * @param {string} id
 */
export function show(id, ...children) {
  const next = h("div", ...children);
  patchChildren(document.getElementById(id), next);
}

function patchChildren(old, next) {
  const wanted = [...next.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, i) => {
    const was = old.childNodes[i];
    if (!was) old.append(node);
    else if (was.isEqualNode(node)) return;
    else if (was.nodeName !== node.nodeName || !node.attributes) was.replaceWith(node);
    else {
      for (const { name } of [...was.attributes]) {
        if (!node.hasAttribute(name)) was.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) was.setAttribute(name, value);
      patchChildren(was, node);
    }
  });
}

/** A heading that starts with # is over numbers. */
export function table(headings, rows) {
  const heading = (text) => (text.startsWith("#") ? h("th.number", text.slice(1)) : h("th", text));
  return h("div.scroll", h("table", h("thead", h("tr", headings.map(heading))), h("tbody", rows)));
}

export const card = (title, tools, ...children) => h("section.card", h("div.head", h("h2", title), tools), children);

export const badge = (text, tone) => h(`span.badge.${tone}`, text);
