// The query's picture, on which a box picks the part to search with. A box is [left, top, width, height] in shares.

import { go } from "../state/route.js";
import { html, useRef, useState } from "../ui.js";

const SMALLEST = 0.03; // less is a slip of the hand
const STEP = 0.05;
const MIDDLE = [0.25, 0.25, 0.5, 0.5];
const ARROWS = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };

const within = (value, least, most) => Math.min(Math.max(value, least), most);
const rounded = (share) => Math.round(1000 * share) / 1000;

function between([x, y], [otherX, otherY]) {
  return [Math.min(x, otherX), Math.min(y, otherY), Math.abs(x - otherX), Math.abs(y - otherY)].map(rounded);
}

function nudged([left, top, width, height], [across, down], resizes) {
  const box = resizes
    ? [left, top, within(width + across, SMALLEST, 1 - left), within(height + down, SMALLEST, 1 - top)]
    : [within(left + across, 0, 1 - width), within(top + down, 0, 1 - height), width, height];
  return box.map(rounded);
}

export function Cropper({ crop, children }) {
  const [drag, setDrag] = useState(null);
  const frame = useRef();

  function pointOf(event) {
    const { left, top, width, height } = frame.current.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((share) =>
      rounded(within(share, 0, 1)),
    );
  }

  function start(event) {
    if (event.button !== 0) return;
    frame.current.setPointerCapture(event.pointerId);
    setDrag({ from: pointOf(event), to: pointOf(event) });
  }

  function finish(event) {
    const box = drag && between(drag.from, pointOf(event));
    setDrag(null);
    if (box && Math.min(box[2], box[3]) >= SMALLEST) go({ crop: box });
  }

  function nudge(event) {
    if (!ARROWS[event.key] || event.altKey) return;
    event.preventDefault();
    if (!event.repeat)
      go({ crop: crop ? nudged(crop, ARROWS[event.key], event.shiftKey) : MIDDLE }, { replace: Boolean(crop) });
  }

  const [left, top, width, height] = (drag ? between(drag.from, drag.to) : (crop ?? [])).map(
    (share) => `${100 * share}%`,
  );
  return html`<div
    ref=${frame}
    class="cropper"
    tabindex="0"
    role="application"
    aria-label="The query. Drag a box to search with a part of it. Arrow keys move the box, and resize it with Shift."
    onPointerDown=${start}
    onPointerMove=${(event) => drag && setDrag({ ...drag, to: pointOf(event) })}
    onPointerUp=${finish}
    onPointerCancel=${() => setDrag(null)}
    onKeyDown=${nudge}
  >
    ${children} ${width && html`<div class="box" style=${{ left, top, width, height }} />`}
  </div>`;
}
