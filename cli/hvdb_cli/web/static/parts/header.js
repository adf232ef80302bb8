// The search box and the links to the views.

import { call } from "../api.js";
import { BROWSE, visit } from "../state/route.js";
import { focusMain, html, onValue, useRef, useTyped, withoutDefault } from "../ui.js";
import { searchWith } from "./intake.js";
import { Link } from "./link.js";
import { clearNotice } from "./messages.js";

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input:not([type=checkbox]), textarea, select")) return;
  event.preventDefault();
  document.querySelector("[type=search]").focus();
});

// The server loads its model for the first text, which it can do while that is still being typed.
let warming;
const warmUp = () => (warming ??= call({ path: "search", body: { text: "a photo", k: 1 } }).catch(() => {}));

function SearchBox({ text, info }) {
  const [typed, setTyped] = useTyped(text);
  const picker = useRef();
  const [readsText, readsImages] = info ? [info.reads_text, Boolean(info.model)] : [true, true];
  const type = (value) => {
    setTyped(value);
    warmUp();
  };
  const search = () => {
    clearNotice();
    visit(typed.trim() ? { text: typed.trim() } : BROWSE);
  };
  const choose = ({ target }) => {
    if (target.files.length) searchWith(target.files[0]);
    target.value = "";
  };
  const placeholder = readsText
    ? "Describe an image, or drop or paste one"
    : readsImages
      ? "This model reads no text: click or drop an image"
      : "There is no model here: click an asset to search with it";
  return html`<form role="search" onSubmit=${withoutDefault(search)}>
    <input
      type="search"
      aria-label="Describe an image"
      autocomplete="off"
      maxlength="1000"
      placeholder=${placeholder}
      disabled=${!readsText}
      value=${typed}
      onInput=${onValue(type)}
    />
    ${readsText && html`<button class="primary">Search</button>`}
    ${readsImages && html`<button type="button" onClick=${() => picker.current.click()}>Image…</button>`}
    <input ref=${picker} type="file" hidden onChange=${choose} />
  </form>`;
}

export const Header = ({ text, view, info }) =>
  html`<header>
    <a class="skip" href="#main" onClick=${withoutDefault(focusMain)}>Skip to the images</a>
    <${Link} class="brand" to=${BROWSE}><img src="icon.svg" alt="" width="26" height="26" />hvdb<//>
    <${SearchBox} text=${text} info=${info} />
    <nav aria-label="Views">
      <${Link} to=${BROWSE} aria-current=${view === "browse" ? "page" : null}>Browse<//>
      ${
        info?.reads_text &&
        html`<${Link} to=${{ view: "groups" }} aria-current=${view === "groups" ? "page" : null}>Overview<//>`
      }
      <${Link} to=${{ view: "dupes" }} aria-current=${view === "dupes" ? "page" : null}>Duplicates<//>
    </nav>
  </header>`;
