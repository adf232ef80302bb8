// The URL says what the page shows. Controls change it with `go`, and all that is drawn follows from it.

import { queryString } from "../api.js";
import { store } from "../ui.js";
import { foldPanelIfNarrow } from "./panel.js";
import { noteScroll, restoreScroll, scrollToList } from "./scroll.js";

// The notion form has two states: a new notion, and the edit of a stored one. An edit leaves the other as it is.
export const NO_DRAFT = { preset: null, subject: null, prompts: null, tree: null, name: null, paused: null };
export const NO_EDIT = { edits: null, editPrompts: null, editTree: null, editName: null };

const TEXTS = [
  ...["view", "of", "strictness"],
  ...["text", "upload", "but", "ignore", "rerank", "diverse", "all", "k"],
  ...Object.keys({ ...NO_DRAFT, ...NO_EDIT }),
];

// What a new search or another view leaves behind. Notions, a draft and filters go along.
const NOWHERE = {
  view: null,
  id: null,
  part: 0,
  text: null,
  upload: null,
  crop: null,
  but: null,
  like: [],
  unlike: [],
  all: null,
  k: null,
  of: null,
  branch: [],
  open: null,
};

function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    return null;
  }
}

// Pictures travel as JSON, since URLSearchParams would lose the stray bytes of a file's name.
const writePicture = (picture) => picture && JSON.stringify([picture.id, picture.part]);

function readPicture(text) {
  const pair = parsed(text);
  return Array.isArray(pair) && pair.length === 2 ? { id: pair[0], part: pair[1] } : null;
}

function read() {
  const params = new URLSearchParams(location.search);
  const crop = params.get("crop")?.split(",").map(Number);
  const part = params.get("part") ?? "";
  const weighted = params.getAll("notion").map((each) => each.split(":"));
  return {
    ...Object.fromEntries(TEXTS.map((key) => [key, params.get(key) || null])),
    id: params.get("id") || parsed(params.get("json-id")),
    part: part.startsWith("h") ? part : Number(part) || 0, // by its content, or by its number
    crop: crop?.length === 4 && crop.every((share) => share >= 0 && share <= 1) ? crop : null,
    like: params.getAll("like").map(readPicture).filter(Boolean),
    unlike: params.getAll("unlike").map(readPicture).filter(Boolean),
    open: readPicture(params.get("open")),
    where: [...new Set(params.getAll("where").filter(Boolean))],
    words: [...new Set(params.getAll("word").filter(Boolean))],
    notions: new Map(weighted.map(([name, weight]) => [name, Number(weight ?? 1)]).filter(([, weight]) => weight > 0)),
    branch: params.getAll("branch"),
  };
}

function write(state) {
  const isPlain = state.id === null || String(state.id).isWellFormed();
  const query = queryString({
    ...(isPlain ? { id: state.id } : { "json-id": JSON.stringify(state.id) }),
    part: state.part || null,
    ...Object.fromEntries(TEXTS.map((key) => [key, state[key]])),
    crop: state.crop?.join(","),
    like: state.like.map(writePicture),
    unlike: state.unlike.map(writePicture),
    notion: [...state.notions].map(([name, weight]) => (weight === 1 ? name : `${name}:${weight}`)),
    word: state.words,
    where: state.where,
    branch: state.branch,
    open: writePicture(state.open),
  });
  return query ? `?${query}` : location.pathname;
}

export const route = store(read());

export const href = (changes) => write({ ...route.get(), ...changes });

export const hasQuery = (state) => state.id !== null || Boolean(state.text || state.upload || state.like.length);

// The same state adds no history entry, and nor does a change while the details stay open.
// `replace` is for others that are not worth one, such as typing. Any other entry but the details is a new list.
export function go(changes, { replace = false } = {}) {
  const [here, target] = [href({}), href(changes)];
  if (target === here) return;
  noteScroll();
  const isNewEntry = !replace && !(route.get().open && changes.open !== null);
  if (isNewEntry) history.pushState({ scrollY, cameFrom: here }, "", target);
  else history.replaceState(history.state, "", target);
  if (isNewEntry && !changes.open) scrollToList();
  route.set(read());
}

let errand = new AbortController();

// For work that will end in a `visit`. The signal says that the visitor has since asked for something else.
export function startErrand() {
  errand.abort();
  errand = new AbortController();
  return errand.signal;
}

export const BROWSE = { view: "browse" };

export const placeHref = (place) => href({ ...NOWHERE, ...place });

// A new search, or another view.
export function visit(place) {
  startErrand();
  go({ ...NOWHERE, ...place });
  foldPanelIfNarrow();
  scrollTo(0, 0);
  noteScroll();
}

// Closing is the same as Back, if the entry before is what lies under the details.
export function closeDetails() {
  if (route.get().open && history.state?.cameFrom === href({ open: null })) history.back();
  else go({ open: null }, { replace: true });
}

addEventListener("popstate", () => {
  startErrand();
  route.set(read());
  restoreScroll();
});
