// Where the true hits of a text end, and how many there are. `found` is a search's answer.

import { html } from "../ui.js";

const amount = (count, isEstimate) => `${isEstimate ? "About " : ""}${count.toLocaleString()}`;

export function MatchCount({ found: { matches, is_estimate, hits } }) {
  if (matches === null || !hits.length) return null;
  const text = matches
    ? `${amount(matches, is_estimate)} ${matches === 1 ? "match" : "matches"}`
    : "Nothing matches. These are the nearest.";
  return html`<p class="note" role="status">${text}</p>`;
}

// The tiles, with a line after the last true hit. Near the end, true and false ones may alternate.
export function withEnd(tiles, { matches, is_estimate, hits }) {
  const end = hits.findLastIndex((hit) => hit.match) + 1;
  if (end === 0 || end === hits.length) return tiles;
  const later = matches - hits.filter((hit) => hit.match).length;
  const text = later > 0 ? `${amount(later, is_estimate)} more further down` : "The matches end here";
  return tiles.toSpliced(end, 0, html`<p key=${withEnd} class="end note">${text}</p>`);
}
