// The selected hits, which stay selected from one search to the next, and their downloads.

import { apiUrl, call } from "../api.js";
import { baseName, counted, nameOf, numbered, titleOf } from "../hits.js";
import { href } from "../state/route.js";
import { focusMain, html, onFirstClick, store, useState } from "../ui.js";
import { Problem, Warning, notify } from "./messages.js";

export const MAX_SELECTED = 1000;
const KEPT_AS = "selection"; // for a reload of this tab

export const selection = store(new Map(JSON.parse(sessionStorage.getItem(KEPT_AS)) ?? []));
addEventListener("pagehide", () => sessionStorage.setItem(KEPT_AS, JSON.stringify([...selection.get()])));

export function select(hits, isSelected = true) {
  const next = new Map(selection.get());
  for (const hit of hits) {
    if (isSelected) next.set(hit.id, hit);
    else next.delete(hit.id);
  }
  const isTooMany = next.size > MAX_SELECTED;
  if (isTooMany) notify(`Up to ${MAX_SELECTED.toLocaleString()} assets can be selected.`);
  selection.set(isTooMany ? selection.get() : next);
}

let lastClicked = {};

// With Shift, it takes all from the last one that was clicked in the same view or search.
export function selectAmong(hits, hit, { shiftKey, target }) {
  const list = href({ k: null });
  const [last, own] = [lastClicked[list], hit.id].map((id) => hits.findIndex((each) => each.id === id));
  select(shiftKey && last >= 0 ? hits.slice(Math.min(last, own), Math.max(last, own) + 1) : [hit], target.checked);
  lastClicked = { [list]: hit.id };
}

const Selected = ({ hit }) =>
  html`<button type="button" class="chip" aria-label="Unselect ${nameOf(hit)}" onClick=${() => select([hit], false)}>
    ${`${titleOf(hit) ?? nameOf(hit)} ✕`}
  </button>`;

export const SelectAll = ({ hits }) =>
  html`<button type="button" class="quiet" onClick=${() => select(hits)}>Select these ${hits.length}</button>`;

function leftOut(skipped) {
  const first = skipped.slice(0, 3).map(({ path, reason }) => `${baseName(path)} (${reason})`);
  const ending = skipped.length > first.length ? ", …" : ".";
  return `${counted(skipped.length, "file")} had to be left out: ${first.join(", ")}${ending}`;
}

export function SelectionBar() {
  const selected = selection.use();
  const [last, setLast] = useState({});
  const [isListed, setListed] = useState(false);
  if (!selected.size) return null;
  const outcome = last.selected === selected ? last : {};

  async function download(content) {
    if (outcome.isBusy) return;
    setLast({ selected, isBusy: true });
    const hits = [...selected.values()].map((hit) => ({ ...numbered(hit), score: hit.score, prompt: hit.prompt }));
    try {
      const answer = await call({ path: "downloads", body: { hits, content } });
      Object.assign(document.createElement("a"), {
        href: apiUrl(`downloads/${answer.download}`),
        download: "",
      }).click();
      setLast({ selected, skipped: answer.skipped });
    } catch (error) {
      setLast({ selected, error });
    }
  }

  function clear() {
    selection.set(new Map());
    lastClicked = {};
    focusMain();
  }

  const downloading = (content) => onFirstClick(() => download(content));
  const hasFiles = [...selected.values()].some((hit) => hit.path);
  return html`<section class="selection stack" aria-label="Selection">
    <${Problem} error=${outcome.error} />
    ${outcome.skipped?.length > 0 && html`<${Warning} text=${leftOut(outcome.skipped)} />`}
    ${
      isListed &&
      html`<div class="row wrap values">
        ${[...selected.values()].map((hit) => html`<${Selected} key=${hit.id} hit=${hit} />`)}
      </div>`
    }
    <div class="row wrap">
      <button type="button" class="quiet" aria-expanded=${isListed} onClick=${() => setListed(!isListed)}>
        <strong aria-live="polite">${outcome.isBusy ? "Preparing…" : `${selected.size.toLocaleString()} selected ▴`}</strong>
      </button>
      ${
        hasFiles &&
        html`<button type="button" class="primary" title="A ZIP of up to 4 GB" onClick=${downloading("files")}>
          Download files
        </button>`
      }
      <button type="button" onClick=${downloading("table")}>Download table</button>
      <button type="button" onClick=${clear}>Clear</button>
    </div>
  </section>`;
}
