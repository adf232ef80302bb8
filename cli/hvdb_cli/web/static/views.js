// The three views. Each takes the state and returns its elements.

import { get, imageUrl, post } from "./api.js";
import { openDetail } from "./detail.js";
import { el, fileName, onPlainClick, showError } from "./dom.js";
import { NO_QUERY, draft, go, href } from "./state.js";

const PAGE = 24;
const MAX_K = 480;
const STRICTNESS = {
  copies: { label: "Copies: resized, recompressed or converted", query: [] },
  bursts: { label: "Also bursts and look-alikes", query: [["threshold", 0.95], ["tolerance", 255]] },
};

const wherePairs = (state) => state.where.map((each) => ["where", each]);
const empty = (message) => el("p", { className: "empty" }, message);
const grid = (hits, caption) => el("div", { className: "grid" }, hits.map((hit) => tile(hit, caption)));
const panel = (title, content, steered) => el("section", { className: steered ? "panel steered" : "panel" }, el("h2", {}, title), content);

function tile(hit, caption) {
  const name = fileName(hit);
  const search = { ...NO_QUERY, id: hit.id };
  const link = el("a", { href: href(search), title: name, ariaLabel: `Search with ${name}`, onclick: onPlainClick(() => go(search)) });
  const onerror = () => link.replaceChildren("No picture");
  link.append(hit.path ? el("img", { src: imageUrl(hit), alt: "", loading: "lazy", onerror }) : "No picture");
  return el(
    "figure",
    { className: "tile" },
    link,
    el("button", { ariaLabel: `Details of ${name}`, title: "Details", onclick: () => openDetail(hit) }, "i"),
    el("figcaption", {}, caption(hit).map((text) => el("span", {}, text))),
  );
}

export async function browse(state, signal) {
  const caption = (hit) => [fileName(hit)];
  const page = (cursor) => get("points", [...wherePairs(state), ["cursor", cursor]], signal);
  let { hits, cursor } = await page();
  if (!hits.length) {
    return [empty(state.where.length ? "No image passes these filters." : "There are no images yet. Add some with `hvdb ingest ./photos`.")];
  }
  const images = grid(hits, caption);
  const more = el("button", { className: "more", hidden: !cursor }, "Show more");
  more.onclick = async () => {
    more.disabled = true;
    try {
      ({ hits, cursor } = await page(cursor));
      images.append(...hits.map((hit) => tile(hit, caption)));
    } catch (error) {
      if (!signal.aborted) showError(error);
    }
    Object.assign(more, { disabled: false, hidden: !cursor });
  };
  return [el("p", { className: "note" }, "Click an image to find others like it."), images, more];
}

export async function results(state, signal) {
  const k = Math.min(Number(state.k) || PAGE, MAX_K);
  const plain = { id: state.id, text: state.text, upload: state.upload, where: state.where, k };
  const title = steeringTitle(state);
  const steered = { ...plain, ...draft(state), notions: state.notions, ignore: state.ignore, rerank: state.rerank ?? "hyperbolic" };
  const [heading, ...answers] = await Promise.all([
    queryHeading(state, signal),
    ...(title ? [steered, plain] : [plain]).map((request) => post("search", request, signal)),
  ]);
  const caption = (hit) => [hit.prompt ?? fileName(hit), hit.score.toFixed(2)];
  const titles = title ? [title, "Plain search"] : ["Plain search"];
  const columns = answers.map(({ hits }, place) =>
    panel(titles[place], hits.length ? grid(hits, caption) : empty("Nothing matches. Try with fewer filters."), titles[place] === title),
  );
  const hasMore = answers[0].hits.length === k && k < MAX_K;
  return [
    heading,
    el("div", { className: "columns" }, columns),
    el("button", { className: "more", hidden: !hasMore, onclick: () => go({ k: k + PAGE }, { replace: true }) }, "Show more"),
  ];
}

function steeringTitle(state) {
  const parts = Object.entries(state.notions).filter(([, weight]) => weight > 0);
  if (draft(state)) parts.push([state.preset ? `${state.preset} (not saved)` : "your prompts", 1]);
  const total = parts.reduce((sum, [, weight]) => sum + weight, 0);
  const names = parts.map(([name, weight]) => (parts.length > 1 ? `${name} ${Math.round((100 * weight) / total)}%` : name));
  if (!names.length) return state.ignore && `Ignoring ${state.ignore}`;
  return `By ${names.join(" + ")}${state.ignore ? `, ignoring ${state.ignore}` : ""}`;
}

async function queryHeading(state, signal) {
  const hit = state.id !== null && (await get("point", [["id", state.id]], signal));
  const src = hit ? hit.path && imageUrl(hit) : state.upload && `api/uploads/${encodeURIComponent(state.upload)}`;
  const name = hit ? fileName(hit) : state.upload ? "Your image" : `“${state.text}”`;
  const hint = !steeringTitle(state) && el("p", { className: "note" }, "Pick or try a notion to compare it with plain search.");
  return el(
    "div",
    { className: "query" },
    src && el("img", { src, alt: "" }),
    el("div", {}, el("h1", {}, name), hint),
    hit && el("button", { onclick: () => openDetail(hit) }, "Details"),
  );
}

const groupTitle = ({ exact, confirmed, members }) =>
  `${members.length} ${exact ? "identical files" : "near duplicates"}${confirmed ? "" : ", unconfirmed"}`;

export async function duplicates(state, signal) {
  const chosen = Object.hasOwn(STRICTNESS, state.strictness) ? state.strictness : "copies";
  const { groups, total } = await get("dupes", [...wherePairs(state), ...STRICTNESS[chosen].query], signal);
  const choices = Object.entries(STRICTNESS).map(([value, { label }]) => el("option", { value, selected: value === chosen }, label));
  const caption = (hit) => [fileName(hit), hit.payload._hvdb?.width && `${hit.payload._hvdb.width}×${hit.payload._hvdb.height}`];
  const shown = groups.length < total ? ` The first ${groups.length} are shown; \`hvdb dupes\` lists all.` : "";
  return [
    el(
      "div",
      { className: "query" },
      el("div", {}, el("h1", {}, `${total} ${total === 1 ? "group" : "groups"} of duplicates`), el("p", { className: "note" }, `The best file comes first. hvdb deletes nothing.${shown}`)),
      el("select", { ariaLabel: "What counts as a duplicate", onchange: (event) => go({ strictness: event.target.value }) }, choices),
    ),
    groups.length
      ? el("div", { className: "groups" }, groups.map((group) => panel(groupTitle(group), grid(group.members.slice(0, 50), caption))))
      : empty("No duplicates were found."),
  ];
}
