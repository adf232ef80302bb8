// A notion from one word: the box to type it in, and what the server understood by it.

import { call } from "../api.js";
import { Problem } from "../parts/messages.js";
import { useRequest } from "../state/requests.js";
import { go, route } from "../state/route.js";
import { weighted } from "../state/steering.js";
import { html, onValue, useState, withoutDefault } from "../ui.js";

const SHOWN = 8;

function understood({ word, prompts, warnings }) {
  const values = prompts.slice(0, SHOWN).join(", ") + (prompts.length > SHOWN ? ", …" : ".");
  return warnings.join(" ") || (word && `By ${word}, the pictures are: ${values}`);
}

export function WordBox({ stored }) {
  const [typed, setTyped] = useState("");
  const [step, setStep] = useState({});
  const [isWanted, setWanted] = useState(false);
  const known = useRequest(isWanted && { path: "words" }, { live: false }).data ?? [];

  async function use() {
    if (!typed.trim()) return;
    setStep({ note: "Looking…" });
    try {
      const notion = await call({ path: "word", query: { name: typed.trim() } });
      const state = route.get();
      go({ words: [...state.words, notion.name], ...weighted(state, [...stored, notion], notion.name, 1) });
      setTyped("");
      setStep({ note: understood(notion) });
    } catch (error) {
      setStep({ error });
    }
  }

  return html`<form class="stack" onSubmit=${withoutDefault(use)}>
    <div class="row">
      <input
        list="words"
        aria-label="Alike in a word"
        placeholder="colour, mood, dog…"
        maxlength="100"
        value=${typed}
        onFocus=${() => setWanted(true)}
        onInput=${onValue(setTyped)}
      />
      <button>Use</button>
    </div>
    <datalist id="words">${known.map((word) => html`<option value=${word} />`)}</datalist>
    <${Problem} error=${step.error} />
    ${step.note && html`<p class="note" role="status">${step.note}</p>`}
  </form>`;
}
