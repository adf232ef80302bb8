// The filters: picked or typed in the side panel, and shown above whatever they apply to.

import { call } from "../api.js";
import { Problem } from "../parts/messages.js";
import { focusMain, html, onValue, useRef, useState, withoutDefault } from "../ui.js";
import { changeFilters, picking, unquoted } from "./expressions.js";
import { Facet } from "./facets.js";

const FIELDS_ASKED = 10;
const SUGGESTED = 4;
const SYNTAX = "A filter is a field, then =, !=, ~, < or >, then a value.";

// Filters that would work here: those with the typed words among their values, or else any.
async function suggestions(typed, { facets, info }) {
  const among = async (fields, containing) => {
    const asked = fields.map((field) =>
      call({ path: "facet", query: { field, containing, limit: containing ? 2 : 1 } }).catch(() => ({ values: [] })),
    );
    return (await Promise.all(asked)).flatMap(({ field, values }) => values.map(([value]) => picking(field, [value])));
  };
  const words = typed
    .split(/[=<>~]/)
    .pop()
    .trim();
  const searchable = facets.filter((field) => info.fields[field] === (/^\d{4}$/.test(words) ? "date" : "text"));
  const matching = words ? await among(searchable.slice(0, FIELDS_ASKED), words) : [];
  const found = matching.length ? matching : await among(facets.slice(0, SUGGESTED), "");
  const byName = /^[^=<>~,"]+$/.test(typed) && info.fields.name === "text" ? [`name~${typed}`] : [];
  return [...found.slice(0, SUGGESTED), ...byName];
}

// A filter joins the others only once the server has taken it.
function FilterBox({ collection }) {
  const [typed, setTyped] = useState("");
  const [refusal, setRefusal] = useState({});
  const box = useRef();

  async function add(filter) {
    if (!filter) return;
    const isStillTyped = () => box.current.value === typed;
    try {
      await call({ path: "count", query: { where: filter } });
      changeFilters({ add: [filter] });
      if (isStillTyped()) type("");
    } catch (error) {
      if (!(error.status < 500)) return setRefusal({ error });
      setRefusal({ error, offered: [] });
      const offered = await suggestions(filter, collection);
      setRefusal((shown) => (shown.error === error ? { error, offered } : shown));
    }
  }

  function type(value) {
    setTyped(value);
    setRefusal({});
  }

  const accept = (filter) => {
    box.current.focus();
    add(filter);
  };
  const fields = Object.entries(collection.info.fields);
  return html`
    <form class="row" onSubmit=${withoutDefault(() => add(unquoted(typed)))}>
      <input
        ref=${box}
        list="fields"
        aria-label="Filter"
        aria-invalid=${Boolean(refusal.error)}
        placeholder="Type: field=value"
        autocomplete="off"
        value=${typed}
        onInput=${onValue(type)}
      />
      <button>Add</button>
    </form>
    <datalist id="fields">${fields.map(([name, kind]) => html`<option value="${name}=" label=${kind} />`)}</datalist>
    <${Problem} error=${refusal.error}>
      ${refusal.offered && html`<p>${SYNTAX}${refusal.offered.length > 0 && " Such as:"}</p>`}
      ${refusal.offered?.map(
        (filter) => html`<button type="button" class="chip" onClick=${() => accept(filter)}>${filter}</button>`,
      )}
    <//>
  `;
}

export const Filters = ({ where, collection }) =>
  html`<section class="stack">
    <h2>Filter</h2>
    <${FilterBox} collection=${collection} />
    <div>${collection.facets.map((field) => html`<${Facet} key=${field} field=${field} where=${where} />`)}</div>
  </section>`;

export function FilterChips({ where }) {
  const remove = (filter) => {
    changeFilters({ remove: [filter] });
    focusMain();
  };
  if (!where.length) return null;
  return html`<div class="chips row wrap" role="group" aria-label="Filters">
    ${where.map(
      (filter) =>
        html`<button
          type="button"
          class="chip"
          key=${filter}
          aria-label="Remove the filter ${filter}"
          onClick=${() => remove(filter)}
        >
          ${filter} ✕
        </button>`,
    )}
  </div>`;
}
