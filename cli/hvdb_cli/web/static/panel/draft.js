// Trying a new notion or editing a stored one, and saving it.
// The boxes own what is typed, and the URL follows at each pause.

import { call } from "../api.js";
import { counted } from "../hits.js";
import { Problem, Prose, Warnings } from "../parts/messages.js";
import { overview, refreshOverview } from "../state/overview.js";
import { NO_DRAFT, NO_EDIT, go, hasQuery, route } from "../state/route.js";
import { draftOf, formOf, isFlat, weighted } from "../state/steering.js";
import { TYPING_PAUSE, html, onValue, useRef, useState, useTyped, withoutDefault } from "../ui.js";

const [PROMPTS, TREE] = ["", " tree"]; // no preset has these names
const PLACEHOLDERS = {
  [PROMPTS]: "One prompt on each line:\na red car\na blue car",
  [TREE]: "One branch on each line:\nFootwear > Boots\nFootwear > Sandals\nBags > Backpacks",
};

// Where the URL keeps the boxes that both states of the form have.
const keysOf = ({ edits }) =>
  edits ? { prompts: "editPrompts", name: "editName" } : { prompts: "prompts", name: "name" };

export function startEdit({ name, prompts, tree }) {
  const editPrompts = (tree.length ? tree : prompts).join("\n");
  go({ edits: name, editName: name, editPrompts, editTree: tree.length ? "1" : null });
}

// A new draft is shown alone. Notions that are ticked later blend with it, but a hyperbolic one would hide it.
function tryOut(changes, options) {
  const state = route.get();
  if (state.edits || !draftOf({ ...state, ...changes })) return go(changes, options);
  const flat = draftOf(state) ? overview.get().data.notions.filter(isFlat) : [];
  const notions = new Map([...state.notions].filter(([name]) => flat.some((notion) => notion.name === name)));
  go({ ...changes, notions }, options);
}

// Gives `type`, which notes a change for after the pause, and `settle`, which puts it in the URL at once.
function useTyping() {
  const typing = useRef({ changes: null, timer: null }).current;
  const settle = () => {
    clearTimeout(typing.timer);
    const startsADraft = !draftOf(route.get()) && draftOf({ ...route.get(), ...typing.changes });
    if (typing.changes) tryOut(typing.changes, { replace: !startsADraft });
    typing.changes = null;
  };
  const type = (changes) => {
    clearTimeout(typing.timer);
    Object.assign(typing, { changes: { ...typing.changes, ...changes }, timer: setTimeout(settle, TYPING_PAUSE) });
  };
  return { type, settle };
}

// The changes to the URL once the form is saved: the stored notion takes its place in the search.
// What lay hidden behind an edit or a preset is kept, and paused.
function afterSaving(state, name) {
  const ticked = (others) => weighted({ ...state, notions: others }, overview.get().data.notions, name, 1);
  const typed = { prompts: state.prompts, tree: state.tree, paused: "1" };
  if (state.edits) return { ...ticked(new Map()), ...NO_EDIT, paused: formOf({ ...state, ...NO_EDIT }) && "1" };
  return { ...ticked(state.notions), ...NO_DRAFT, ...(state.preset && state.prompts && typed) };
}

function hint(state, { data, error, busy }) {
  if (busy) return "Fitting…";
  if (!data) return error?.message ?? "";
  const what = data.tree.length
    ? `A tree of ${data.tree.length} leaves.`
    : `${counted(data.prompts.length, "prompt")}.`;
  return `${what} ${hasQuery(state) ? "It ranks as it will once saved." : "Click a picture to see it at work."}`;
}

export function Draft({ state, fitting, collection }) {
  const { edits } = state;
  const keys = keysOf(state);
  const [prompts, setPrompts] = useTyped(state[keys.prompts]);
  const [subject, setSubject] = useTyped(state.subject);
  const [name, setName] = useTyped(state[keys.name]);
  const [saving, setSaving] = useState({});
  const { type, settle } = useTyping();
  const source = state.preset ?? (state.tree ? TREE : PROMPTS);
  const replaces = name.trim() === edits;
  const isStored = (wanted) => collection.notions.some((notion) => notion.name === wanted);

  function chooseSource(chosen) {
    const preset = chosen in PLACEHOLDERS ? null : chosen;
    settle();
    const isNamed = name && name !== state.preset;
    tryOut({ preset, tree: chosen === TREE ? "1" : null, name: isNamed ? name : preset, paused: null });
  }

  const onTyping = (key, setTyped) =>
    onValue((value) => {
      setTyped(value);
      if (!saving.isBusy) setSaving({});
      type({ [key]: value, ...(["prompts", "subject"].includes(key) && { paused: null }) });
    });

  function cancel() {
    settle();
    setSaving({});
    go(NO_EDIT);
  }

  async function save({ replace }) {
    settle();
    const body = { name: name.trim(), draft: formOf(route.get()), replace };
    if (saving.isBusy) return;
    if (!body.draft) return setSaving({ error: new Error("Type some prompts first, or pick a preset.") });
    if (!body.name) return setSaving({ error: new Error("Give the notion a name.") });
    setSaving({ isBusy: true });
    try {
      const { warnings } = await call({ path: "notions", body });
      await refreshOverview();
      settle();
      const isUnchanged = JSON.stringify(formOf(route.get())) === JSON.stringify(body.draft);
      if (isUnchanged) go(afterSaving(route.get(), body.name), { replace: true });
      setSaving({
        warnings,
        saved: body.name,
        done: `Saved “${body.name}”.${isUnchanged ? "" : " What you typed since is not saved yet."}`,
      });
    } catch (error) {
      const isTaken = error.status === 409 && !replace;
      setSaving(
        isTaken
          ? {
              error: new Error(`There is already a notion “${body.name}”. Choose another name, or replace it.`),
              taken: name,
            }
          : { error },
      );
    }
  }

  const status = saving.isBusy ? "Saving. A large collection takes a while to index." : hint(state, fitting);
  return html`<section class="stack">
    <h2>${edits ? "Edit a notion" : "Try a notion"}</h2>
    ${
      edits
        ? html`<p class="note">With the templates, labels and settings of “${edits}”. Every line counts.</p>`
        : html`<select aria-label="Kind of notion" value=${source} onChange=${onValue(chooseSource)}>
            <option value=${PROMPTS}>Your prompts</option>
            <option value=${TREE}>A tree of categories</option>
            <optgroup label="Presets">
              ${collection.presets.map((preset) => html`<option value=${preset}>${preset}</option>`)}
            </optgroup>
          </select>`
    }
    ${
      edits || !state.preset
        ? html`<textarea
            rows="4"
            aria-label="Prompts, one on each line"
            placeholder=${edits ? "" : PLACEHOLDERS[source]}
            value=${prompts}
            onInput=${onTyping(keys.prompts, setPrompts)}
          />`
        : html`<input
            aria-label="Subject of the preset"
            placeholder="Of what? Such as: car"
            maxlength="100"
            value=${subject}
            onInput=${onTyping("subject", setSubject)}
          />`
    }
    <form class="row" onSubmit=${withoutDefault(() => save({ replace: replaces }))}>
      <input
        aria-label="Name of the new notion"
        placeholder="Name"
        maxlength="100"
        value=${name}
        onInput=${onTyping(keys.name, setName)}
      />
      <button>${replaces ? "Replace" : "Save"}</button>
      ${edits && html`<button type="button" aria-label="Cancel the edit" onClick=${cancel}>Cancel</button>`}
    </form>
    <${Problem} error=${saving.error}>
      ${
        saving.taken === name &&
        html`<button type="button" onClick=${() => save({ replace: true })}>Replace it</button>`
      }
    <//>
    <p class="note" role="status">
      ${isStored(saving.saved) && saving.done} ${status !== saving.error?.message && html`<${Prose} text=${status} />`}
    </p>
    ${
      formOf(state) &&
      !draftOf(state) &&
      html`<button type="button" onClick=${() => tryOut({ paused: null })}>Try this draft again</button>`
    }
    <${Warnings} texts=${[...(fitting.data?.warnings ?? []), ...(saving.warnings ?? [])]} />
  </section>`;
}
