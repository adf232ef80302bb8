// The URL is the page's only state, so Back and bookmarks work.

import { queryString } from "./api.js";

export const NO_QUERY = { id: null, text: null, upload: null, view: null, k: null };
const TEXTS = ["view", "text", "upload", "ignore", "preset", "subject", "prompts", "rerank", "k", "strictness"];

export function current() {
  const params = new URLSearchParams(location.search);
  const weighted = params.getAll("notion").map((each) => each.split(":"));
  return {
    ...Object.fromEntries(TEXTS.map((key) => [key, params.get(key)])),
    id: readId(params),
    where: params.getAll("where"),
    notions: Object.fromEntries(weighted.map(([name, weight]) => [name, Number(weight ?? 1)])),
  };
}

// URLSearchParams would lose the stray bytes of a file name, so such an id travels as JSON.
const idPair = (id) => (id === null || String(id).isWellFormed() ? ["id", id] : ["json-id", JSON.stringify(id)]);

function readId(params) {
  try {
    return params.get("id") ?? JSON.parse(params.get("json-id"));
  } catch {
    return null;
  }
}

export function href(changes) {
  const state = { ...current(), ...changes };
  const query = queryString([
    idPair(state.id),
    ...TEXTS.map((key) => [key, state[key]]),
    ...Object.entries(state.notions).map(([name, weight]) => ["notion", weight === 1 ? name : `${name}:${weight}`]),
    ...state.where.map((each) => ["where", each]),
  ]);
  return query ? `?${query}` : location.pathname;
}

// `replace` is for typing, which should not leave a history entry at each pause.
export function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href(changes));
  if ("id" in changes) scrollTo(0, 0);
  dispatchEvent(new Event("statechange"));
}

export const hasQuery = (state) => state.id !== null || Boolean(state.text || state.upload);

// The notion being tried, once it has enough prompts to be one.
export function draft(state) {
  if (state.preset) return { preset: state.preset, subject: state.subject || null };
  const prompts = [...new Set((state.prompts ?? "").split("\n").map((line) => line.trim().toLowerCase()).filter(Boolean))];
  return prompts.length > 1 ? { prompts } : null;
}
