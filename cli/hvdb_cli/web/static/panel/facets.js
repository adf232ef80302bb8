// Filters that are picked from a field's values, each with the number of assets that it would leave.

import { Problem } from "../parts/messages.js";
import { useRequest } from "../state/requests.js";
import { TYPING_PAUSE, html, onValue, useEffect, useState, withoutDefault } from "../ui.js";
import { boundsOf, changeFilters, isSame, picked, picking } from "./expressions.js";

const TITLES = new Map(
  Object.entries({
    place: "Place",
    taken: "Year taken",
    rating: "Rating",
    kind: "Kind",
    keyword: "Keyword",
    camera: "Camera",
  }),
);

function shown(field, value) {
  const stars = field === "rating" && /^[1-5]$/.test(value);
  return stars ? `${value} ${"★".repeat(value)}` : String(value);
}

function Range({ field, title, bounds }) {
  const add = ({ target }) => {
    const [least, most] = [...target.elements].map((input) => input.value);
    const range = [least && `${field}>=${least}`, most && `${field}<=${most}`].filter(Boolean);
    if (range.length) changeFilters({ remove: bounds, add: range });
    target.reset();
  };
  return html`<form class="row" onSubmit=${withoutDefault(add)}>
    <input type="number" step="any" aria-label="Least ${title}" placeholder="from" />
    <input type="number" step="any" aria-label="Most ${title}" placeholder="to" />
    <button aria-label="Add the range of ${title}">Add</button>
  </form>`;
}

// Its own filter is left out of the counts, since ticking a second value widens that filter.
function Values({ field, title, where }) {
  const [typed, setTyped] = useState("");
  const [containing, setContaining] = useState("");
  useEffect(() => {
    const pause = setTimeout(() => setContaining(typed), TYPING_PAUSE);
    return () => clearTimeout(pause);
  }, [typed]);
  const { filter, values: ticked } = picked(where, field);
  const answer = useRequest({
    path: "facet",
    query: { field, containing, where: where.filter((each) => each !== filter) },
  });
  const facet = answer.data ?? answer.previous;
  if (!facet)
    return answer.error
      ? html`<${Problem} error=${answer.error} retry=${answer.retry} />`
      : html`<p class="note">Counting…</p>`;

  const tick = (value, isTicked) => {
    const values = [...ticked.filter((other) => !isSame(other, value)), ...(isTicked ? [value] : [])];
    changeFilters({ remove: [filter], add: values.length ? [picking(field, values)] : [] });
  };
  const unlisted = ticked.filter((value) => !facet.values.some(([other]) => isSame(other, value)));
  const isNumber = ["integer", "float"].includes(facet.kind);
  const isRangeOnly = isNumber && facet.more > 0; // the largest few of many prices are no choice
  const rows = isRangeOnly
    ? ticked.map((value) => [value, null])
    : [...unlisted.map((value) => [value, null]), ...facet.values];
  const bounds = boundsOf(where, field);
  const isLong = facet.more > 0 || facet.values.length > 12 || Boolean(typed || containing);
  return html`
    ${(isLong || bounds.length > 0) && isNumber && html`<${Range} field=${field} title=${title} bounds=${bounds} />`}
    ${
      isLong &&
      !isNumber &&
      html`<input aria-label="Find in ${title}" placeholder="Find…" value=${typed} onInput=${onValue(setTyped)} />`
    }
    <div class="values" role="group" aria-label=${title} aria-busy=${Boolean(answer.busy)}>
      ${rows.map(
        ([value, count]) =>
          html`<label class="row" key=${String(value)}>
            <input
              type="checkbox"
              checked=${ticked.some((other) => isSame(other, value))}
              onChange=${(event) => tick(value, event.target.checked)}
            />
            <span>${shown(field, value)}</span>${" "}<span class="count">${count?.toLocaleString()}</span>
          </label>`,
      )}
    </div>
    ${!rows.length && !isRangeOnly && html`<p class="note">No values among these assets.</p>`}
    ${facet.more > 0 && !isRangeOnly && html`<p class="note">And ${facet.more.toLocaleString()} more.</p>`}
  `;
}

// Counted only once it is opened.
export function Facet({ field, where }) {
  const [isOpen, setOpen] = useState(() => Boolean(picked(where, field).filter));
  const title = TITLES.get(field) ?? field;
  return html`<details class="facet" open=${isOpen} onToggle=${(event) => setOpen(event.target.open)}>
    <summary title=${title}>${title}</summary>
    ${isOpen && html`<div class="stack"><${Values} field=${field} title=${title} where=${where} /></div>`}
  </details>`;
}
