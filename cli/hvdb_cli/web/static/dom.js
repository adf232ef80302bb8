// Elements are built from text nodes and never from markup, so names, prompts and metadata stay text.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export function showError(error) {
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
}

export const fileName = (hit) => String(hit.id === hit.path ? hit.path.split(/[/\\]/).pop() : hit.id);

// A click that asks for a new tab is left to the browser.
export const onPlainClick = (action) => (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  action();
};
