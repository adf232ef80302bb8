// Trying a notion, and saving it. The boxes own what is typed, and the URL follows at each pause.

import { call } from "../api.js";
import { counted } from "../hits.js";
import { Problem, Prose, Warnings } from "../parts/messages.js";
import { overview, refreshOverview } from "../state/overview.js";
import { NO_DRAFT, go, hasQuery, route } from "../state/route.js";
import { draftOf, isFlat, weighted } from "../state/steering.js";
import { TYPING_PAUSE, html, onValue, store, useRef, useState, useTyped, withoutDefault } from "../ui.js";

const [PROMPTS, TREE] = ["", " tree"]; // no preset has these names
const PLACEHOLDERS = {
  [PROMPTS]: "One prompt on each line:\na red car\na blue car",
  [TREE]: "One branch on each line:\nFootwear > Boots\nFootwear > Sandals\nBags > Backpacks",
};

export const draftName = store(route.get().edits ?? "");

// A new draft is shown alone. Notions that are ticked later blend with it, but a hyperbolic one would hide it.
function tryOut(changes, options) {
  const flat = draftOf(route.get()) ? overview.get().data.notions.filter(isFlat) : [];
  const notions = new Map([...route.get().notions].filter(([name]) => flat.some((notion) => notion.name === name)));
  go(draftOf({ ...route.get(), ...changes }) ? { ...changes, notions } : changes, options);
}

// Gives `type`, which notes a change for after the pause, and `settle`, which puts it in the URL at once.
function useTyping() {
  const typing = useRef({ changes: null, timer: null }).current;
  const settle = () => {
    clearTimeout(typing.timer);
    if (typing.changes) tryOut(typing.changes, { replace: Boolean(draftOf(route.get())) });
    typing.changes = null;
  };
  const type = (changes) => {
    clearTimeout(typing.timer);
    Object.assign(typing, { changes: { ...typing.changes, ...changes }, timer: setTimeout(settle, TYPING_PAUSE) });
  };
  return { type, settle };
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
  const [prompts, setPrompts] = useTyped(state.prompts);
  const [subject, setSubject] = useTyped(state.subject);
  const [saving, setSaving] = useState({});
  const { type, settle } = useTyping();
  const name = draftName.use();
  const source = state.preset ?? (state.tree ? TREE : PROMPTS);
  const isTyped = !state.preset;
  const isStored = (wanted) => collection.notions.some((notion) => notion.name === wanted);
  const isEditing = state.edits === name && isStored(name);
  const clearOutcome = () => saving.isBusy || setSaving({});

  function chooseSource(chosen) {
    const preset = chosen in PLACEHOLDERS ? null : chosen;
    settle();
    if (!name || name === state.preset) draftName.set(preset ?? "");
    tryOut({ preset, tree: chosen === TREE ? "1" : null, edits: null });
  }

  const onTyping = (key, setTyped) =>
    onValue((value) => {
      setTyped(value);
      clearOutcome();
      type({ [key]: value });
    });

  async function save({ replace }) {
    settle();
    const body = { name: name.trim(), draft: draftOf(route.get()), replace };
    if (saving.isBusy) return;
    if (!body.draft) return setSaving({ error: new Error("Type some prompts first, or pick a preset.") });
    if (!body.name) return setSaving({ error: new Error("Give the notion a name.") });
    setSaving({ isBusy: true });
    try {
      const { warnings } = await call({ path: "notions", body });
      await refreshOverview();
      settle();
      const isUnchanged = JSON.stringify(draftOf(route.get())) === JSON.stringify(body.draft);
      if (isUnchanged && draftName.get() === name) draftName.set("");
      const cleared = body.draft.preset ? { preset: null, subject: null } : NO_DRAFT;
      go(
        { ...weighted(route.get(), overview.get().data.notions, body.name, 1), ...(isUnchanged ? cleared : { edits: body.name }) },
        { replace: true },
      );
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

  const rename = (value) => {
    draftName.set(value);
    clearOutcome();
  };
  const status = saving.isBusy ? "Saving. A large collection takes a while to index." : hint(state, fitting);
  return html`<section class="stack">
    <h2>Try a notion</h2>
    <select aria-label="Kind of notion" value=${source} onChange=${onValue(chooseSource)}>
      <option value=${PROMPTS}>Your prompts</option>
      <option value=${TREE}>A tree of categories</option>
      <optgroup label="Presets">
        ${collection.presets.map((preset) => html`<option value=${preset}>${preset}</option>`)}
      </optgroup>
    </select>
    ${
      isTyped
        ? html`<textarea
            rows="4"
            aria-label="Prompts, one on each line"
            placeholder=${PLACEHOLDERS[source]}
            value=${prompts}
            onInput=${onTyping("prompts", setPrompts)}
          />`
        : html`<input
            aria-label="Subject of the preset"
            placeholder="Of what? Such as: car"
            maxlength="100"
            value=${subject}
            onInput=${onTyping("subject", setSubject)}
          />`
    }
    ${
      isTyped &&
      state.edits &&
      html`<p class="note">
        With the templates, labels and settings of “${state.edits}”.
        <button type="button" class="quiet" onClick=${() => go({ edits: null })}>Leave them out</button>
      </p>`
    }
    <form class="row" onSubmit=${withoutDefault(() => save({ replace: isEditing }))}>
      <input
        aria-label="Name of the new notion"
        placeholder="Name"
        maxlength="100"
        value=${name}
        onInput=${onValue(rename)}
      />
      <button>${isEditing ? "Replace" : "Save"}</button>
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
    <${Warnings} texts=${[...(fitting.data?.warnings ?? []), ...(saving.warnings ?? [])]} />
  </section>`;
}
