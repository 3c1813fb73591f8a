// Elements. Strings only ever become text nodes, so nothing in a profile can be markup.

/** An element. Attributes that are functions are listeners, and children that are not there are left out. */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replaces what is in `element`. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** A link to a view, with its parameters. */
export const link = (view, parameters, text) => h("a", { href: `#${view}?${new URLSearchParams(parameters)}` }, text);

export const section = (title, hint, ...children) =>
  h("section", {}, h("h2", {}, title), hint && h("p", { class: "hint" }, hint), children);

/** A labelled list to choose from, which tells `change` the index. */
export function chooser(label, names, change) {
  const options = names.map((name) => h("option", {}, name));
  return h("label", {}, `${label} `, h("select", { change: (event) => change(event.target.selectedIndex) }, options));
}

export const matches = (text, query) => text.toLowerCase().includes(query.toLowerCase());

/** The width that a chart may have. */
export const chartWidth = () => Math.min(1100, (document.querySelector("main")?.clientWidth ?? 900) - 80);
