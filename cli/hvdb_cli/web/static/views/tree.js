// A tree: its disk, and the pictures of the chosen branch.

import { notionPath } from "../api.js";
import { counted, nameOf } from "../hits.js";
import { onPlainClick } from "../parts/link.js";
import { Empty, Problem } from "../parts/messages.js";
import { SelectAll } from "../parts/selection.js";
import { Line, Tile } from "../parts/tile.js";
import { useRequest } from "../state/requests.js";
import { go, href } from "../state/route.js";
import { focusMain, html, useMemo } from "../ui.js";
import { Disk } from "./disk.js";

const SHOWN = 60;

// Links the server's nodes, and gives each the hits that are surely below it. Its `own` go no further down.
function grow(name, map) {
  const byPath = new Map();
  const nodeAt = (path) => byPath.get(JSON.stringify(path));
  for (const [path, place] of map.nodes) {
    const parent = path.length ? nodeAt(path.slice(0, -1)) : null;
    const node = { name: path.at(-1) ?? name, path, place, parent, children: [], hits: [], own: [] };
    byPath.set(JSON.stringify(path), node);
    parent?.children.push(node);
  }
  const branches = nodeAt([]).children.map((node) => node.name);
  const dots = map.pictures.map(([hit, path, place]) => {
    nodeAt(path).own.push(hit);
    for (let node = nodeAt(path); node; node = node.parent) node.hits.push(hit);
    return { place, branch: branches.indexOf(path[0]) };
  });
  const largestFirst = (one, other) => other.hits.length - one.hits.length;
  byPath.forEach((node) => node.children.sort(largestFirst));
  return { nodeAt, dots, nodes: [...byPath.values()].sort(largestFirst) };
}

// The surest of each child in turn, so that a few pictures show the whole branch. The unsure ones come last.
function typical(node, count) {
  const ofChildren = node.children.filter((child) => child.hits.length).map((child) => typical(child, count));
  const inTurn = Array.from({ length: count }, (_, rank) => ofChildren.map((hits) => hits[rank]));
  return [...inTurn.flat().filter(Boolean), ...node.own].slice(0, count);
}

function Branch({ node, children, ...attributes }) {
  const choose = () => {
    go({ branch: node.path });
    focusMain();
  };
  return html`<a href=${href({ branch: node.path })} onClick=${onPlainClick(choose)} ...${attributes}
    >${node.name}${children}</a
  >`;
}

export function NotionTree({ state }) {
  const name = state.of;
  const { data, error, retry, busy } = useRequest(
    name && { path: `${notionPath(name)}/tree`, query: { where: state.where } },
  );
  if (data) return html`<${Tree} state=${state} name=${name} map=${data} />`;
  return html`<h1>${name ?? "No tree is named"}</h1>
    <${Problem} error=${error} retry=${retry} />
    ${busy && html`<${Empty} text="Placing the pictures…" />`}`;
}

// The children stand under its heading.
export function Tree({ state, name, map, children }) {
  const total = useRequest({ path: "count", query: { where: state.where } }).data?.count;
  const tree = useMemo(() => grow(name, map), [map]);
  const chosen = tree.nodeAt(state.branch) ?? tree.nodeAt([]);
  const ancestors = chosen.path.map((_, depth) => tree.nodeAt(chosen.path.slice(0, depth)));
  const hits = typical(chosen, SHOWN);
  const sample =
    total > tree.dots.length
      ? `, in a sample of ${tree.dots.length.toLocaleString()} of all ${total.toLocaleString()}`
      : "";
  return html`
    <div class="heading">
      <h1>${ancestors.map((node) => html`<${Branch} node=${node} class="crumb" />${" › "}`)}${chosen.name}</h1>
      <p class="note">Click a branch to go into it. A picture goes only as far down as the tree is sure. The names are model-labelled.</p>
    </div>
    ${children}
    <div class="columns">
      <${Disk} nodes=${tree.nodes} dots=${tree.dots} chosen=${chosen} />
      <section class="panel stack" aria-label="The branch">
        <div class="heading">
          <h2>${counted(chosen.hits.length, "asset")}${sample}</h2>
          ${hits.length > 0 && html`<${SelectAll} hits=${hits} />`}
        </div>
        <div class="row wrap">
          ${chosen.children.map(
            (node) =>
              html`<${Branch} node=${node} class="chip">${" "}<span class="count">${node.hits.length}</span><//>`,
          )}
        </div>
        <div class="grid">
          ${hits.map(
            (hit) =>
              html`<${Tile} key=${hit.id} hit=${hit} among=${hits}
                ><${Line} text=${nameOf(hit)} /><${Line} text=${hit.prompt ?? "Unsure"} wraps
              /><//>`,
          )}
        </div>
        ${
          hits.length < chosen.hits.length &&
          html`<p class="note">The ${hits.length} most typical are shown. Click one to find more.</p>`
        }
      </section>
    </div>
  `;
}
