// A hit in a grid: its picture searches with it, and its buttons do the rest.

import { clock, imageUrl, isVideo, nameOf, own, pictureOf, timeOf } from "../hits.js";
import { useFailure } from "../state/requests.js";
import { go, route } from "../state/route.js";
import { focusMain, html, store } from "../ui.js";
import { Link } from "./link.js";
import { notify } from "./messages.js";
import { selectAmong, selection } from "./selection.js";

const MAX_EXAMPLES = 31; // the server takes one more, which is for “but…”

// The list that the details step through.
export const openedFrom = store([]);

export function Picture({ hit, large, alt = "", ...attributes }) {
  const src = imageUrl(hit, { large });
  const [hasFailed, fail] = useFailure(src);
  if (hit.path && !hasFailed) return html`<img key=${src} src=${src} alt=${alt} onError=${fail} ...${attributes} />`;
  return html`<span class="no-picture">${hit.path ? "File missing or unreadable" : "No picture"}</span>`;
}

function addExample(kind, hit) {
  const examples = route.get()[kind];
  if (examples.length >= MAX_EXAMPLES)
    return notify(`A search takes up to ${MAX_EXAMPLES} of these. Remove one first.`);
  go({ [kind]: [...examples.filter(({ id }) => id !== hit.id), pictureOf(hit)] });
  focusMain();
}

const Action = ({ label, title, onClick, children }) =>
  html`<button type="button" aria-label=${label} title=${title} onClick=${onClick}>${children}</button>`;

// The children are its caption, and `among` is its whole list. It is `steerable` among the results of a search that can be moved.
export function Tile({ hit, among = [hit], steerable = false, children }) {
  const [name, picture, { parts }] = [nameOf(hit), pictureOf(hit), own(hit)];
  const isSelected = selection.use().has(hit.id);
  const open = () => {
    openedFrom.set(among);
    go({ open: picture });
  };
  const badge = isVideo(hit)
    ? { text: `▶ ${clock(timeOf(hit))}`, label: `Play ${name} from ${clock(timeOf(hit))}` }
    : parts && { text: `${parts} photos`, label: `${parts} photos of ${name}` };
  return html`<figure class="tile ${isSelected ? "selected" : ""}">
    <${Link} to=${picture} title=${name} aria-label="Search with ${name}"
      ><${Picture} hit=${hit} loading="lazy" decoding="async"
    /><//>
    <div class="actions">
      <${Action} label="Details of ${name}" title="Details" onClick=${open}><i>i</i><//>
      ${
        steerable &&
        html`<${Action} label="More like ${name}" title="More like this" onClick=${() => addExample("like", hit)}>+<//>`
      }
      ${
        steerable &&
        html`<${Action} label="Less like ${name}" title="Less like this" onClick=${() => addExample("unlike", hit)}
          >−<//
        >`
      }
    </div>
    <input
      type="checkbox"
      aria-label="Select ${name}"
      checked=${isSelected}
      onClick=${(event) => selectAmong(among, hit, event)}
    />
    ${
      badge &&
      html`<button type="button" class="badge" aria-label=${badge.label} onClick=${open}>${badge.text}</button>`
    }
    <figcaption>${children}</figcaption>
  </figure>`;
}

// A line of a caption. What does not fit is cut off, unless it `wraps`.
export const Line = ({ text, aside, wraps }) =>
  html`<span class="line ${wraps ? "wraps" : ""}" title=${text}
    ><span>${text}</span>${aside && html`<span>${aside}</span>`}</span
  >`;
