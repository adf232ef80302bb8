// One image, large, with its metadata, its nearest prompts and where the notion looks.

import { get, imageUrl, post } from "./api.js";
import { $, el, fileName } from "./dom.js";
import { NO_QUERY, current, draft, go } from "./state.js";

const note = (text) => el("p", { className: "note" }, text);
const list = (pairs) => el("dl", {}, pairs.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));

export function openDetail(hit) {
  const dialog = $("detail");
  const request = new AbortController();
  const [prompts, saliency] = [el("div"), el("div")];
  const search = () => {
    dialog.close();
    go({ ...NO_QUERY, id: hit.id });
  };
  const side = el(
    "aside",
    {},
    el("h1", {}, fileName(hit)),
    el("div", { className: "row" }, el("button", { className: "primary", onclick: search }, "Search with this"), el("button", { onclick: () => dialog.close() }, "Close")),
    prompts,
    saliency,
    el("h2", {}, "Metadata"),
    list(metadata(hit)),
  );
  const picture = hit.path ? el("img", { className: "large", src: imageUrl(hit, true), alt: fileName(hit) }) : note("No picture");
  dialog.replaceChildren(el("div", { className: "detail" }, picture, side));
  dialog.onclose = () => request.abort();
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  dialog.showModal();
  const state = current();
  const subject = { id: hit.id, notions: state.notions, ...draft(state) };
  const hasNotion = draft(state) || Object.keys(state.notions).length > 0;
  fill(prompts, () => nearestPrompts(subject, hasNotion, request.signal));
  if (hit.path) fill(saliency, () => saliencyMap(subject, hasNotion, request.signal));
}

function metadata({ path, payload: { _hvdb: own = {}, ...columns } }) {
  const size = own.width && `${own.width} × ${own.height}, ${Math.ceil(own.size / 1000).toLocaleString()} kB`;
  return [...Object.entries(columns), ["taken", own.taken?.replace("T", " ")], ["camera", own.camera], ["size", size], ["file", path]]
    .filter(([, value]) => value !== undefined && value !== null)
    .map(([name, value]) => [name, typeof value === "object" ? JSON.stringify(value) : String(value)]);
}

async function fill(box, load) {
  box.replaceChildren(note("Working…"));
  box.replaceChildren(...(await load().catch((error) => [note(error.message)])));
}

async function nearestPrompts(subject, hasNotion, signal) {
  const stored = hasNotion ? [] : (await get("notions", [], signal)).filter((notion) => notion.prompts.length).slice(0, 8);
  const notions = hasNotion ? subject.notions : Object.fromEntries(stored.map(({ name }) => [name, 1]));
  const nearest = await post("prompts", { ...subject, notions }, signal);
  return Object.entries(nearest).flatMap(([name, pairs]) => [
    el("h2", {}, `Nearest in ${name}`),
    list(pairs.map(([prompt, cosine]) => [cosine.toFixed(2), prompt])),
  ]);
}

async function saliencyMap(subject, hasNotion, signal) {
  if (!hasNotion) return [note("Pick a notion to see where it looks.")];
  const { saliency } = await post("explain", subject, signal);
  return [
    el("h2", {}, "Where the notion looks"),
    el("img", { className: "saliency", src: saliency, alt: "Saliency map" }),
    note("Red: more than plain search. Blue: less."),
  ];
}
