// The controls beside a query: words that change a picture, and switches for the order of the hits.

import { go } from "../state/route.js";
import { hasNotion, isCorrected } from "../state/steering.js";
import { html, onValue, useTyped, withoutDefault } from "../ui.js";

export function But({ but }) {
  const [typed, setTyped] = useTyped(but);
  const apply = (text) => go({ but: text.trim() });
  return html`<form class="row but" onSubmit=${withoutDefault(() => apply(typed))}>
    <label class="row">
      <span>but…</span>
      <input placeholder="red, at night" maxlength="1000" value=${typed} onInput=${onValue(setTyped)} />
    </label>
    <button>Apply</button>
    ${but && html`<button type="button" aria-label="Remove: but ${but}" onClick=${() => apply("")}>✕</button>`}
  </form>`;
}

const Switch = ({ isOn, set, title, children }) =>
  html`<label class="row" title=${title}
    ><input type="checkbox" checked=${Boolean(isOn)} onChange=${(event) => set(event.target.checked)} />${children}</label
  >`;

// Each is offered only where it changes something.
export function Switches({ state, steering, found }) {
  const hasEnd = !isCorrected(steering) && (state.all || found?.matches > 0);
  const isReranked = steering.hasDirections && !isCorrected(steering) && (!state.text || hasNotion(steering));
  return html`<div class="row wrap switches">
    ${hasEnd && html`<${Switch} isOn=${state.all} set=${(isOn) => go({ all: isOn ? "1" : null })}>Only the matches<//>`}
    ${
      steering.hasDirections &&
      html`<${Switch}
        isOn=${state.diverse}
        set=${(isOn) => go({ diverse: isOn ? "1" : null })}
        title="Lowers the hits that are near twins of better ones"
        >Varied results<//
      >`
    }
    ${
      isReranked &&
      html`<${Switch}
        isOn=${state.rerank !== "none"}
        set=${(isOn) => go({ rerank: isOn ? null : "none" })}
        title="Raises the hits that share their neighbours with the query"
        >Hyperbolic re-ranking<//
      >`
    }
  </div>`;
}
