// The overview: the groups that the collection falls into, and the words by which its pictures vary.

import { call } from "../api.js";
import { nameOf } from "../hits.js";
import { Problem, Warning } from "../parts/messages.js";
import { Line, Tile } from "../parts/tile.js";
import { overview } from "../state/overview.js";
import { useRequest } from "../state/requests.js";
import { go, route } from "../state/route.js";
import { html } from "../ui.js";
import { Tree } from "./tree.js";

const NEWEST = 48;

export const isNew = ({ info, notions }) => info.reads_text && info.points > 0 && !notions.length;

let known = {};

// They join the panel's notions even if the visitor has gone on to a search, so the request is not called off.
async function offerWords(request) {
  const { revision } = overview.get();
  if (known.revision !== revision) known = { revision, words: (await call(request)).notions };
  go({ words: [...new Set([...route.get().words, ...known.words])] }, { replace: true });
  return known.words;
}

function Words() {
  const { data, error, retry } = useRequest({ path: "groups" }, { live: false, ask: offerWords });
  if (!data?.length) return html`<${Problem} error=${error} retry=${retry} />`;
  return html`<p>
    The pictures vary most by <strong>${data.join(", ")}</strong>. Tick one under <i>Alike in</i>, and click a picture.
  </p>`;
}

// The groups take seconds in a large collection. They are asked for after the newest assets, which fill the wait.
export function Groups({ state }) {
  const { where } = state;
  const newest = useRequest({ path: "points", query: { where, order: "newest", limit: NEWEST } });
  const request = !newest.busy && { path: "groups/tree", query: { where } };
  const { data, error, retry, isStale } = useRequest(request, { live: false });
  if (data)
    return html`<${Tree} state=${state} name="Overview" map=${data}>
      ${
        isStale &&
        html`<${Warning} text="The collection has changed since these groups were made.">
          <button type="button" onClick=${retry}>Look again</button>
        <//>`
      }
      <${Words} />
    <//>`;
  const hits = newest.data?.hits ?? [];
  return html`
    <div class="heading">
      <h1>Overview</h1>
      ${!error && html`<p class="note" role="status">Sorting the pictures into groups… Meanwhile, here are the newest.</p>`}
    </div>
    <${Problem} error=${error} retry=${retry} />
    <div class="grid">
      ${hits.map((hit) => html`<${Tile} key=${hit.id} hit=${hit} among=${hits}><${Line} text=${nameOf(hit)} /><//>`)}
    </div>
  `;
}
