// Groups of copies, each with the file to keep.

import { counted, fileSize, folderOf, baseName, measures, nameOf, own } from "../hits.js";
import { Empty, Problem, Warning, Warnings } from "../parts/messages.js";
import { Line, Tile } from "../parts/tile.js";
import { useRequest } from "../state/requests.js";
import { go } from "../state/route.js";
import { html, onValue } from "../ui.js";

const MAX_MEMBERS = 50;
const STRICTNESS = {
  copies: { label: "Copies: resized, recompressed or converted", query: {} },
  bursts: { label: "Also bursts and look-alikes", query: { threshold: 0.95, tolerance: 255, copies: true } },
};

const STALE = "The collection has changed since this list was made, so it no longer says which files to keep.";

function Member({ hit, group, isStale }) {
  const holdsMore = group.withheld.includes(hit.path);
  const isKept = hit === group.members[0] || holdsMore;
  const verdict = holdsMore ? "Keep too: may be the original, or hold more" : isKept ? "Keep" : "Extra copy";
  return html`<${Tile} hit=${hit} among=${group.members}>
    ${group.confirmed && !isStale && html`<strong class=${isKept ? "keep" : ""}>${verdict}</strong>`}
    <${Line} text=${hit.path ? baseName(hit.path) : nameOf(hit)} wraps />
    ${hit.path && html`<${Line} text=${folderOf(hit.path)} wraps />`}
    <${Line} text=${measures(hit)} wraps />
  <//>`;
}

function Group({ group, isStale }) {
  const { exact, confirmed, members, withheld } = group;
  const spare = members
    .slice(1)
    .reduce((bytes, hit) => bytes + (withheld.includes(hit.path) ? 0 : (own(hit).size ?? 0)), 0);
  return html`<section class="panel">
    <div class="heading">
      <h2>${members.length} ${exact ? "identical files" : confirmed ? "copies of one picture" : "look-alikes"}</h2>
      <p class="note">
        ${
          confirmed
            ? spare > 0 && !isStale && `${fileSize(spare)} to spare`
            : "Not compared on their files. The largest comes first."
        }
      </p>
    </div>
    <div class="grid">
      ${members.slice(0, MAX_MEMBERS).map((hit) => html`<${Member} hit=${hit} group=${group} isStale=${isStale} />`)}
    </div>
    ${members.length > MAX_MEMBERS && html`<p class="note">The first ${MAX_MEMBERS} are shown.</p>`}
  </section>`;
}

export function Duplicates({ state }) {
  const chosen = Object.hasOwn(STRICTNESS, state.strictness) ? state.strictness : "copies";
  const scope = state.where.length ? " among the assets that pass these filters" : "";
  // Not live: during an ingest, each change would start minutes of work. Not remembered: files come and go.
  const { data, error, retry, busy, isStale } = useRequest(
    { path: "dupes", query: { where: state.where, ...STRICTNESS[chosen].query } },
    { live: false, remember: false },
  );
  const lookAgain = html`<button type="button" onClick=${retry}>Look again</button>`;
  return html`
    <div class="heading">
      <h1>${data ? `${counted(data.total, "group")} of duplicates${scope}` : "Duplicates"}</h1>
      <p class="note">
        hvdb deletes nothing. <code>hvdb dupes --extras</code> lists the extra copies.
        ${scope && " Give it the same filters, with --where."}
        ${data && data.groups.length < data.total && ` The first ${data.groups.length} groups are shown.`}
      </p>
      ${data && !isStale && lookAgain}
      <select
        aria-label="What counts as a duplicate"
        value=${chosen}
        onChange=${onValue((strictness) => go({ strictness }))}
      >
        ${Object.entries(STRICTNESS).map(([value, { label }]) => html`<option value=${value}>${label}</option>`)}
      </select>
    </div>
    ${data && isStale && html`<div class="pinned"><${Warning} text=${STALE}>${lookAgain}<//></div>`}
    <${Warnings} texts=${data?.warnings} />
    <${Problem} error=${error} retry=${retry} />
    ${busy && html`<${Empty} text="Comparing all pictures. The first time, a large library takes minutes." />`}
    ${data?.total === 0 && html`<${Empty} text="No duplicates were found${scope}." />`}
    <div class="groups">${data?.groups.map((group) => html`<${Group} group=${group} isStale=${isStale} />`)}</div>
  `;
}
