// All the assets that pass the filters, newest first.

import { counted, dayOf, monthOf, nameOf, titleOf } from "../hits.js";
import { EndlessGrid } from "../parts/endless.js";
import { Empty, Problem, Warnings } from "../parts/messages.js";
import { MAX_SELECTED, SelectAll } from "../parts/selection.js";
import { Line, Tile } from "../parts/tile.js";
import { feedOf } from "../state/feed.js";
import { overview, returns } from "../state/overview.js";
import { useRequest } from "../state/requests.js";
import { html, store, useLayoutEffect } from "../ui.js";

const topmost = store(null);

const tile = (hit, among) =>
  html`<${Tile} key=${hit.id} hit=${hit} among=${among}>
    <${Line} text=${nameOf(hit)} />
    <${Line} text=${titleOf(hit) ?? dayOf(hit)} />
  <//>`;

function Month({ hits }) {
  const hit = topmost.use();
  return (
    hit && hits.length > 0 && monthOf(hits[0]) && html`<span class="month">At ${monthOf(hit) ?? "the undated"}</span>`
  );
}

export function Browse({ state }) {
  const feed = feedOf(state.where);
  const { hits, isComplete, warnings, error, revision } = feed.use();
  const current = overview.use().revision;
  const total = useRequest({ path: "count", query: { where: state.where } }).data?.count;

  // A list that is being read is not pulled away.
  useLayoutEffect(() => {
    const isAtTheTop = Math.max(scrollY, history.state?.scrollY ?? 0) < innerHeight;
    if (revision === null || isAtTheTop) feed.restart(current);
  }, [feed, current, returns.use()]);
  // A list that can be selected whole is loaded whole.
  const isShort = total <= MAX_SELECTED;
  useLayoutEffect(() => void (isShort && hits.length > 0 && feed.extend()), [hits, isShort]);
  const startAgain = () => {
    scrollTo(0, 0);
    feed.restart(current);
  };

  const nothing = state.where.length
    ? "No asset passes these filters."
    : "There is nothing here yet. Add photos with `hvdb ingest FOLDER`.";
  return html`
    <div class="heading pinned">
      <h1>${total === undefined ? "Assets" : counted(total, "asset")}</h1>
      <${Month} hits=${hits} />
      <p class="note">${hits.length > 0 && "Click one to find others like it."}</p>
      ${
        revision !== null &&
        revision !== current &&
        html`<button type="button" onClick=${startAgain}>Show what has changed</button>`
      }
      ${isShort && isComplete && hits.length > 0 && html`<${SelectAll} hits=${hits} />`}
    </div>
    <${Warnings} texts=${warnings} />
    ${
      hits.length > 0 &&
      html`<${EndlessGrid}
        items=${hits}
        draw=${(hit) => tile(hit, hits)}
        onNearEnd=${feed.extend}
        onScroll=${topmost.set}
      />`
    }
    <${Problem} error=${error} retry=${hits.length && !isComplete ? feed.extend : startAgain} />
    ${
      isComplete
        ? !hits.length && html`<${Empty} text=${nothing} />`
        : !error && html`<p class="more note" role="status">Loading…</p>`
    }
  `;
}
