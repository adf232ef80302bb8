// The page: the URL and the collection's overview go in, and everything that is shown follows from them.

import { counted } from "./hits.js";
import { Draft } from "./panel/draft.js";
import { FilterChips, Filters } from "./panel/filters.js";
import { Notions } from "./panel/notions.js";
import { Conditions } from "./parts/conditions.js";
import { Header } from "./parts/header.js";
import { DropZone } from "./parts/intake.js";
import { Notice, Problem } from "./parts/messages.js";
import { SelectionBar } from "./parts/selection.js";
import { overview, refreshOverview } from "./state/overview.js";
import { isPanelOpen } from "./state/panel.js";
import { useRequest } from "./state/requests.js";
import { go, hasQuery, route } from "./state/route.js";
import { describe, draftOf, isFlat, steer, withWords } from "./state/steering.js";
import { html, render, useLayoutEffect } from "./ui.js";
import { Browse } from "./views/browse.js";
import { Details } from "./views/details.js";
import { Duplicates } from "./views/duplicates.js";
import { Groups, isNew } from "./views/groups.js";
import { Results, queryName } from "./views/results.js";
import { NotionTree } from "./views/tree.js";

function viewOf(state) {
  if (["dupes", "tree", "groups"].includes(state.view)) return state.view;
  return hasQuery(state) ? "results" : "browse";
}

// For the tab, a bookmark and the list behind Back.
function titleOf(state, steering) {
  const view = viewOf(state);
  const names = {
    browse: "Browse",
    dupes: "Duplicates",
    groups: ["Overview", ...state.branch].join(" › "),
    tree: [state.of, ...state.branch].join(" › "),
    results: queryName(state),
  };
  const examples = [state.like.length && `+${state.like.length}`, state.unlike.length && `−${state.unlike.length}`];
  return [
    state.open && `Details of ${queryName(state.open)}`,
    [state.crop && "A part of", names[view], state.but && `but ${state.but}`, ...examples].filter(Boolean).join(" "),
    steering && describe(steering),
    ...state.where,
    "hvdb",
  ]
    .filter(Boolean)
    .join(" · ");
}

function SidePanel({ state, steering, fitting, collection }) {
  const { info } = collection;
  return html`<aside aria-label="Notions and filters">
    <details open=${isPanelOpen.use()} onToggle=${(event) => isPanelOpen.set(event.target.open)}>
      <summary>Notions and filters</summary>
      ${isFlat(info) && html`<${Notions} state=${state} steering=${steering} collection=${collection} />`}
      ${info.reads_text && html`<${Draft} state=${state} fitting=${fitting} collection=${collection} />`}
      <${Filters} where=${state.where} collection=${collection} />
      <p class="note about">${info.collection}: ${counted(info.points, "asset")} · ${info.model ?? "no model"}</p>
    </details>
  </aside>`;
}

function App() {
  const state = route.use();
  const { data, error } = overview.use();
  const collection = data && withWords(data, state.words);
  const draft = draftOf(state);
  const fitting = useRequest(draft && { path: "drafts", body: draft }, { insists: true });
  // While a changed draft is fitted, the last one keeps its place in the page.
  const steering = collection && steer(state, collection, fitting.data ?? fitting.previous);
  const view = viewOf(state);
  const title = titleOf(state, steering);
  useLayoutEffect(() => void (document.title = title), [title, state]);
  // A bare address leads to the overview of a new collection. From then on, the URL says so.
  useLayoutEffect(() => {
    if (data && isNew(data) && !location.search) go({ view: "groups" }, { replace: true });
  }, [Boolean(data)]);
  // On a tree's disk, the details are about that tree.
  const detailed = view === "tree" && state.of ? { notions: new Map([[state.of, 1]]) } : steering;
  return html`
    <${Header} text=${state.text} view=${view} info=${collection?.info} />
    <div class="layout">
      ${
        collection
          ? html`<${SidePanel} state=${state} steering=${steering} fitting=${fitting} collection=${collection} />`
          : html`<div />`
      }
      <main id="main" class="stack" tabindex="-1">
        ${error && html`<div class="pinned"><${Problem} error=${error} retry=${refreshOverview} /></div>`}
        ${collection && html`<${Conditions} collection=${collection} steering=${steering} />`}
        <${FilterChips} where=${state.where} />
        ${view === "browse" && html`<${Browse} state=${state} />`}
        ${
          view === "results" &&
          collection &&
          html`<${Results} state=${state} steering=${steering} info=${collection.info} isFitting=${fitting.busy} />`
        }
        ${view === "dupes" && html`<${Duplicates} state=${state} />`}
        ${view === "tree" && html`<${NotionTree} state=${state} />`}
        ${view === "groups" && html`<${Groups} state=${state} />`}
      </main>
    </div>
    <${SelectionBar} />
    ${collection && html`<${Details} picture=${state.open} steering=${detailed} collection=${collection} />`}
    <${Notice} />
    <${DropZone} />
  `;
}

document.body.replaceChildren();
render(html`<${App} />`, document.body);
