// A message stands beside what caused it. One that has no such place floats in view, as a notice.

import { mayPass } from "../api.js";
import { html, store, useLayoutEffect, useRef } from "../ui.js";

// The server puts commands between backticks.
export const Prose = ({ text }) =>
  text.split(/`(hvdb [^`]*)`/).map((piece, place) => (place % 2 ? html`<code>${piece}</code>` : piece));

export function Problem({ error, retry, children }) {
  const box = useRef();
  // The side panel scrolls by itself, and may end just below the control.
  useLayoutEffect(
    () => void (box.current?.closest("aside") && box.current.scrollIntoView({ block: "nearest" })),
    [error],
  );
  if (!error) return null;
  return html`<div ref=${box} class="problem" role="alert">
    <p><${Prose} text=${error.message} /></p>
    ${retry && mayPass(error) && html`<button type="button" onClick=${retry}>Try again</button>`} ${children}
  </div>`;
}

export const Warning = ({ text, children }) =>
  html`<div class="warning" role="status">
    <p><${Prose} text=${text} /></p>
    ${children}
  </div>`;

export const Warnings = ({ texts = [] }) =>
  [...new Set(texts)].map((text) => html`<${Warning} key=${text} text=${text} />`);

export const Empty = ({ text }) => html`<p class="empty" role="status"><${Prose} text=${text} /></p>`;

const notice = store(null);

// Shows it in place of the last one, and gives a function that takes it away again.
export function notify(text, kind = "problem") {
  const shown = { text, kind };
  notice.set(shown);
  return () => notice.get() === shown && notice.set(null);
}

export const clearNotice = () => notice.set(null);

export function Notice() {
  const shown = notice.use();
  const box = useRef();
  useLayoutEffect(() => box.current?.showPopover(), [shown]); // a popover lies above an open dialog too
  if (!shown) return null;
  return html`<div
    ref=${box}
    key=${shown}
    popover="manual"
    class="notice ${shown.kind}"
    role=${shown.kind === "problem" ? "alert" : "status"}
  >
    <p><${Prose} text=${shown.text} /></p>
    <button type="button" aria-label="Dismiss" onClick=${clearNotice}>✕</button>
  </div>`;
}
