// A tree on the Poincaré disk. The chosen node glides to the middle, where there is room for its branches.

import { imageUrl } from "../hits.js";
import { onPlainClick } from "../parts/link.js";
import { go, href } from "../state/route.js";
import { html, useLayoutEffect, useState } from "../ui.js";
import { geodesic, recentred } from "./poincare.js";

const RADIUS = 500;
const MARGIN = 60;
const GLIDE = 400; // milliseconds
const COLOURS = 8;
const MAX_LABELS = 60;
const [LETTER, LINE, THUMBNAIL] = [13, 30, 64];

function useGliding(target) {
  const [point, setPoint] = useState(target);
  useLayoutEffect(() => {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return setPoint(target);
    const started = performance.now();
    let frame = requestAnimationFrame(function step() {
      const left = Math.max(0, 1 - (performance.now() - started) / GLIDE) ** 3;
      setPoint(target.map((end, axis) => end + left * (point[axis] - end)));
      if (left) frame = requestAnimationFrame(step);
    });
    return () => cancelAnimationFrame(frame);
  }, target);
  return point;
}

// As many as fit without overlapping: the chosen node's family first, and then the largest.
function labels(nodes, chosen, onScreen) {
  const family = [chosen, ...chosen.children, ...(chosen.parent ? [chosen.parent] : [])];
  const fitting = [];
  for (const node of new Set([...family, ...nodes])) {
    const [x, y] = onScreen(node.place);
    const text = node.name.length > 22 ? `${node.name.slice(0, 21)}…` : node.name;
    const hasRoom = (width, top) =>
      fitting.every(
        (other) =>
          Math.abs(other.middle - middle) > (other.width + width) / 2 || other.top > y + LINE || top > other.y + LINE,
      );
    const width = Math.max(LETTER * text.length, THUMBNAIL);
    const reach = RADIUS + MARGIN - width / 2;
    const middle = Math.min(Math.max(x, -reach), reach);
    const hit =
      (node === chosen || node.parent === chosen) &&
      hasRoom(width, y - THUMBNAIL) &&
      node.hits.find((each) => each.path);
    const top = hit ? y - THUMBNAIL : y - 8;
    if (hasRoom(width, top)) fitting.push({ node, text, hit, x, y, middle, width, top });
    if (fitting.length === MAX_LABELS) break;
  }
  return fitting;
}

function Label({ node, text, hit, x, y, middle, top, isChosen }) {
  const to = { branch: node.path };
  return html`<a
    class=${isChosen ? "chosen" : ""}
    href=${href(to)}
    aria-label="${node.name}, ${node.hits.length}"
    onClick=${onPlainClick(() => go(to))}
  >
    <circle cx=${x} cy=${y} r="9" />
    ${
      hit &&
      html`<image href=${imageUrl(hit)} x=${x - THUMBNAIL / 2} y=${top} width=${THUMBNAIL} height=${THUMBNAIL} />`
    }
    <text x=${middle} y=${y + LINE}>${text}</text>
  </a>`;
}

// `nodes` come largest first. A click beside any label goes to the nearest node.
export function Disk({ nodes, dots, chosen }) {
  const centre = useGliding(chosen.place);
  const moved = (place) => recentred(place, centre);
  const onScreen = (place) => moved(place).map((each) => RADIUS * each);

  function chooseNearest(event) {
    if (event.target.closest("a")) return;
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      event.currentTarget.getScreenCTM().inverse(),
    );
    const distance = (node) => Math.hypot(...onScreen(node.place).map((each, axis) => each - [x, y][axis]));
    go({ branch: nodes.reduce((best, node) => (distance(node) < distance(best) ? node : best)).path });
  }

  const edges = nodes
    .filter((node) => node.parent)
    .map((node) => geodesic(moved(node.parent.place), moved(node.place), RADIUS));
  const dotsByColour = Array.from({ length: COLOURS + 1 }, () => []); // the last is for the unsure
  for (const { place, branch } of dots)
    dotsByColour[branch < 0 ? COLOURS : branch % COLOURS].push(`M${onScreen(place).join(" ")}h0`);
  const edge = RADIUS + MARGIN;
  return html`<svg
    class="disk"
    viewBox="${-edge} ${-edge} ${2 * edge} ${2 * edge}"
    role="group"
    aria-label="The tree on the Poincaré disk"
    onClick=${chooseNearest}
  >
    <circle class="rim" r=${RADIUS} />
    <path class="edges" d=${edges.join("")} />
    <path class="nodes" d=${nodes.map((node) => `M${onScreen(node.place).join(" ")}h0`).join("")} />
    ${dotsByColour.map((each, colour) => html`<path class="dots colour-${colour}" d=${each.join("")} />`)}
    ${labels(nodes, chosen, onScreen).map(
      (label) => html`<${Label} key=${label.node} ...${label} isChosen=${label.node === chosen} />`,
    )}
  </svg>`;
}
