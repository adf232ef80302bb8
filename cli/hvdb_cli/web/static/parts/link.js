// Links within the page. They have real addresses, so one can be opened in a new tab.

import { placeHref, visit } from "../state/route.js";
import { focusMain, html } from "../ui.js";

export const onPlainClick = (action) => (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  action();
};

export function Link({ to, children, ...attributes }) {
  const follow = () => {
    visit(to);
    queueMicrotask(focusMain); // after the drawing, which may close a dialog
  };
  return html`<a href=${placeHref(to)} onClick=${onPlainClick(follow)} ...${attributes}>${children}</a>`;
}
