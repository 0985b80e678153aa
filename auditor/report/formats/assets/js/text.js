// Small helpers for text and elements.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const number = (n) => n.toLocaleString("en");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Only for HTML from the same escaping templates as the rest of the page.
const parse = (html) => make("template", { innerHTML: html }).content.firstElementChild;

// Leaves the children alone if they are the same, which keeps the focus.
function place(parent, elements) {
  if (elements.length === parent.children.length && elements.every((each, i) => each === parent.children[i])) return;
  const children = document.createDocumentFragment();
  for (const each of elements) children.append(each);
  parent.replaceChildren(children);
}
