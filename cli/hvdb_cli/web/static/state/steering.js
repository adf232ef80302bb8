// From what the URL asks for to what this collection can do. The controls show the result, and searches use it.

export const isFlat = (thing) => thing.geometry === "spherical";

// The words that the visitor has asked for stand beside the stored notions, and are steered like them.
export function withWords(collection, words) {
  const unstored = words.filter((name) => !collection.notions.some((notion) => notion.name === name));
  const asNotion = (name) => ({ name, geometry: "spherical", dim: 0, prompts: [], tree: [], isWord: true });
  return { ...collection, notions: [...collection.notions, ...unstored.map(asNotion)] };
}

// One that spans all the model's dimensions would leave nothing.
export function canIgnore(notion, info) {
  const spanned = notion.prompts.length ? Math.min(notion.dim, notion.prompts.length - 1) : notion.dim;
  return isFlat(notion) && spanned < info.dim;
}

// What the notion form holds, as the server takes it. Null if nothing is typed or picked.
export function formOf({ edits, editPrompts, editTree, preset, subject, prompts, tree }) {
  if (edits) return editPrompts?.trim() ? { text: editPrompts, tree: Boolean(editTree), edits } : null;
  if (preset) return { preset, subject: subject?.trim() || null };
  return prompts?.trim() ? { text: prompts, tree: Boolean(tree) } : null;
}

// The form steers the search, unless it is paused: it then only keeps what was typed.
export const draftOf = (state) => (state.paused && !state.edits ? null : formOf(state));

// `fitted` is the server's summary of the draft, if that makes a notion.
export function steer(state, { info, notions: stored }, fitted) {
  const named = (name) => stored.find((notion) => notion.name === name);
  // An edit is shown alone, and the ticks are back once it is cancelled.
  const chosen = state.edits ? [] : [...state.notions].filter(([name]) => named(name));
  const gone = [...new Set([...state.notions.keys(), state.ignore])].filter((name) => name && !named(name));
  const ignored = state.ignore !== state.edits && named(state.ignore);
  const steering = {
    notions: new Map(chosen),
    ignore: ignored && canIgnore(ignored, info) && !state.notions.has(state.ignore) ? state.ignore : null,
    draft: fitted ? draftOf(state) : null,
    like: state.like,
    unlike: state.unlike,
    but: state.but,
    alone: null, // the name of a hyperbolic notion, which combines with nothing
    hasDirections: isFlat(info),
    gone,
    setAside: [],
  };
  const [hyperbolic] = chosen.find(([name]) => !isFlat(named(name))) ?? [];
  if (hyperbolic) return alone(steering, hyperbolic, { notions: new Map([[hyperbolic, 1]]) });
  if (fitted && !isFlat(fitted)) return alone(steering, "your tree", { draft: steering.draft });
  return steering;
}

function alone(steering, name, kept) {
  const setAside = [
    ...[...steering.notions.keys()].filter((other) => !kept.notions?.has(other)).map((other) => `“${other}”`),
    steering.ignore && `ignoring “${steering.ignore}”`,
    steering.draft && !kept.draft && "your prompts",
    steering.like.length + steering.unlike.length > 0 && "more and less like this",
    steering.but && `“but ${steering.but}”`,
  ].filter(Boolean);
  return {
    ...steering,
    notions: new Map(),
    ignore: null,
    draft: null,
    like: [],
    unlike: [],
    but: null,
    ...kept,
    alone: name,
    hasDirections: false,
    setAside,
  };
}

// The changes to the URL that give a notion this weight. The notion that was touched last wins a clash.
export function weighted(state, stored, name, weight) {
  const flat = new Set(stored.filter(isFlat).map((notion) => notion.name));
  if (weight && !flat.has(name)) return { notions: new Map([[name, 1]]), ignore: null };
  const notions = new Map([...state.notions].filter(([other]) => flat.has(other)));
  if (weight) notions.set(name, weight);
  else notions.delete(name);
  return { notions, ignore: weight && state.ignore === name ? null : state.ignore };
}

// The fields of a request that say which kind of likeness counts.
export const likeness = ({ notions, ignore, draft }) => ({ notions: Object.fromEntries(notions), ignore, draft });

export const isCorrected = ({ like, unlike, but }) => like.length + unlike.length > 0 || Boolean(but);

export const hasNotion = ({ notions, draft }) => notions.size > 0 || Boolean(draft);

// Such as "By colors 80% + shapes 20%", or null for plain search.
export function describe({ notions, ignore, draft }) {
  const parts = [...notions];
  if (draft) parts.push([draft.preset ? `${draft.preset} (not saved)` : draft.tree ? "your tree" : "your prompts", 1]);
  const total = parts.reduce((sum, [, weight]) => sum + weight, 0);
  const names = parts.map(([name, weight]) =>
    parts.length > 1 ? `${name} ${Math.round((100 * weight) / total)}%` : name,
  );
  if (!names.length) return ignore && `Ignoring ${ignore}`;
  return `By ${names.join(" + ")}${ignore ? `, ignoring ${ignore}` : ""}`;
}
