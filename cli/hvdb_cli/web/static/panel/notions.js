// The stored notions: ticking, weighing, ignoring, editing and deleting them.

import { call, notionPath } from "../api.js";
import { Link } from "../parts/link.js";
import { Problem, notify } from "../parts/messages.js";
import { refreshOverview } from "../state/overview.js";
import { BROWSE, go, route, visit } from "../state/route.js";
import { canIgnore, isFlat, weighted } from "../state/steering.js";
import { focusMain, html, onFirstClick, onValue, useLayoutEffect, useRef, useState } from "../ui.js";
import { startEdit } from "./draft.js";
import { WordBox } from "./word.js";

function without(name) {
  const { notions, ignore } = route.get();
  return {
    notions: new Map([...notions].filter(([other]) => other !== name)),
    ignore: ignore === name ? null : ignore,
  };
}

function Manage({ notion, canEdit, close }) {
  const [step, setStep] = useState({});
  const { name } = notion;
  // The question takes the focus, so that a second Enter does not answer it.
  const question = useRef();
  useLayoutEffect(() => question.current?.focus(), [step.isAsking]);

  async function remove() {
    setStep({ isDeleting: true });
    try {
      const { warnings } = await call({ path: notionPath(name), method: "DELETE" });
      go(without(name), { replace: true });
      if (route.get().of === name) visit(BROWSE);
      notify([`“${name}” was deleted.`, ...warnings].join(" "), "warning");
      focusMain();
    } catch (error) {
      setStep({ error });
    }
    refreshOverview();
  }

  const startEditing = () => {
    startEdit(notion);
    close();
    document.querySelector("textarea")?.focus();
  };
  return html`<div class="stack manage">
    <p class="note">
      ${
        notion.prompts.length
          ? notion.prompts.slice(0, 5).join(", ") + (notion.prompts.length > 5 ? ", …" : "")
          : "Trained on labels."
      }
    </p>
    <${Problem} error=${step.error} />
    ${step.isAsking && html`<p ref=${question} tabindex="-1">Delete it for good?</p>`}
    <div class="row wrap">
      ${canEdit && !step.isAsking && html`<button type="button" onClick=${startEditing}>Edit</button>`}
      <button
        key="delete"
        type="button"
        class="danger"
        onClick=${step.isDeleting ? null : onFirstClick(step.isAsking ? remove : () => setStep({ isAsking: true }))}
      >
        ${step.isDeleting ? "Deleting…" : step.isAsking ? "Yes, delete" : "Delete"}
      </button>
      ${step.isAsking && html`<button type="button" onClick=${onFirstClick(close)}>Cancel</button>`}
    </div>
  </div>`;
}

function Notion({ notion, steering, collection, isEditing }) {
  const [isOpen, setOpen] = useState(false);
  const { name } = notion;
  const weight = steering.notions.get(name) ?? 0;
  const setWeight = (value) => go(weighted(route.get(), collection.notions, name, Number(value)));
  const isOverruled = isEditing || (Boolean(steering.draft?.tree) && isFlat(notion));
  const isInABlend = weight > 0 && isFlat(notion) && (steering.notions.size > 1 || steering.draft);
  return html`<div class="notion">
    <label class="row"
      ><input
        type="checkbox"
        checked=${weight > 0}
        disabled=${isOverruled}
        onChange=${(event) => setWeight(event.target.checked)}
      />${name}</label
    >
    ${
      notion.tree.length > 0 &&
      html`<${Link} class="button quiet" to=${{ view: "tree", of: name }} aria-label="Disk of ${name}">Disk<//>`
    }
    ${
      !notion.isWord &&
      html`<button
        type="button"
        class="quiet"
        aria-label="Edit or delete ${name}"
        aria-expanded=${isOpen}
        disabled=${isEditing}
        onClick=${() => setOpen(!isOpen)}
      >
        ⋯
      </button>`
    }
    ${
      isInABlend &&
      html`<input
        type="range"
        min="0.05"
        max="1"
        step="0.05"
        aria-label="Weight of ${name}"
        value=${weight}
        onChange=${onValue(setWeight)}
      />`
    }
    ${
      isOpen &&
      !isEditing &&
      html`<${Manage}
        notion=${notion}
        canEdit=${collection.info.reads_text && notion.prompts.length > 0}
        close=${() => setOpen(false)}
      />`
    }
  </div>`;
}

export function Notions({ state, steering, collection }) {
  const { notions, info } = collection;
  const isEditing = Boolean(state.edits);
  const ignorable = notions.filter((notion) => canIgnore(notion, info));
  const ignore = (name) => go({ ...without(name), ignore: name });
  const none = info.reads_text
    ? "Type a word, or try prompts below."
    : html`With a column of labels, <code>hvdb notion train</code> makes one.`;
  return html`<section class="stack">
    <h2>Alike in</h2>
    ${
      !notions.length &&
      html`<p class="note">A notion is a kind of likeness, such as colour. There are none yet. ${none}</p>`
    }
    ${notions.map(
      (notion) => html`<${Notion} key=${notion.name} notion=${notion} ...${{ steering, collection, isEditing }} />`,
    )}
    ${info.reads_text && !isEditing && html`<${WordBox} stored=${notions} />`}
    ${
      ignorable.length > 0 &&
      html`<label class="row">
        <span id="ignore">Ignore</span>
        <select
          aria-labelledby="ignore"
          disabled=${Boolean(steering.alone)}
          value=${steering.ignore ?? ""}
          onChange=${onValue(ignore)}
        >
          <option value="">nothing</option>
          ${ignorable.map(({ name }) => html`<option value=${name}>${name}</option>`)}
        </select>
      </label>`
    }
    ${
      steering.alone &&
      html`<p class="note">A tree or a hyperbolic notion works alone: it is not blended, and nothing is ignored.</p>`
    }
  </section>`;
}
