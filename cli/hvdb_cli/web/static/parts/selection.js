// The selected hits, which stay selected from one search to the next, and their downloads.

import { apiUrl, call } from "../api.js";
import { baseName, counted, pictureOf } from "../hits.js";
import { focusMain, html, store, useState } from "../ui.js";
import { Problem, Warning, notify } from "./messages.js";

export const MAX_SELECTED = 1000;

export const selection = store(new Map());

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
  if (!selected.size) return null;
  const outcome = last.selected === selected ? last : {};

  async function download(content) {
    setLast({ selected, isBusy: true });
    const hits = [...selected.values()].map((hit) => ({ ...pictureOf(hit), score: hit.score, prompt: hit.prompt }));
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
    focusMain();
  }

  const hasFiles = [...selected.values()].some((hit) => hit.path);
  return html`<section class="selection stack" aria-label="Selection">
    <${Problem} error=${outcome.error} />
    ${outcome.skipped?.length > 0 && html`<${Warning} text=${leftOut(outcome.skipped)} />`}
    <div class="row wrap">
      <strong role="status">${outcome.isBusy ? "Preparing…" : `${selected.size.toLocaleString()} selected`}</strong>
      ${
        hasFiles &&
        html`<button type="button" class="primary" title="A ZIP of up to 4 GB" onClick=${() => download("files")}>
          Download files
        </button>`
      }
      <button type="button" onClick=${() => download("table")}>Download table</button>
      <button type="button" onClick=${clear}>Clear</button>
    </div>
  </section>`;
}
