// A grid of any length. Only the rows in and near the window are in the page.

import { html, useLayoutEffect, useRef, useState } from "../ui.js";

const SPARE_ROWS = 2;
const SCREENS_AHEAD = 4; // when the end is this near, more is asked for

// The style sheet decides the columns, and a row is a square tile over a caption of fixed height.
function measure(frame) {
  const style = getComputedStyle(frame.firstChild);
  const widths = style.gridTemplateColumns.split(" ");
  const rowHeight = Math.round(parseFloat(widths[0]) + parseFloat(style.getPropertyValue("--below-picture")));
  const row = Math.floor(Math.max(0, -frame.getBoundingClientRect().top) / rowHeight);
  return { columns: widths.length, rowHeight, row, rowsInView: Math.ceil(innerHeight / rowHeight) };
}

// `onScroll` is given the first item that is in full view.
export function EndlessGrid({ items, draw, onNearEnd, onScroll }) {
  const frame = useRef();
  const [shape, setShape] = useState({ columns: 1, rowHeight: 0, row: 0, rowsInView: -1 });
  const { columns, rowHeight, row, rowsInView } = shape;
  const rows = Math.ceil(items.length / columns);

  useLayoutEffect(() => {
    const update = () => {
      const next = measure(frame.current);
      setShape((last) => (Object.keys(next).every((key) => next[key] === last[key]) ? last : next));
    };
    const watching = new AbortController();
    for (const kind of ["scroll", "resize"]) addEventListener(kind, update, { signal: watching.signal });
    update();
    return () => watching.abort();
  }, [items]); // a longer page may have gained a scroll bar
  useLayoutEffect(() => {
    if (rowHeight && rows - row < SCREENS_AHEAD * rowsInView) onNearEnd();
    onScroll(items[row && (row + 1) * columns] ?? items.at(-1));
  }, [items, shape]);

  const first = Math.max(0, row - SPARE_ROWS);
  const shown = rowHeight ? items.slice(first * columns, (row + rowsInView + SPARE_ROWS) * columns) : [];
  return html`<div ref=${frame} class="endless" style=${{ height: `${rows * rowHeight}px` }}>
    <div class="grid" style=${{ top: `${first * rowHeight}px`, gridAutoRows: `${rowHeight}px` }}>
      ${shown.map(draw)}
    </div>
  </div>`;
}
