// The side panel. Its inputs change the URL, and `syncControls` makes them show the URL.

import { get, post } from "./api.js";
import { $, el } from "./dom.js";
import { current, draft, go, hasQuery } from "./state.js";

const TYPING_PAUSE = 350;
let notions = [];
let typing;

export async function loadControls() {
  const [info, stored, presets] = await Promise.all([get("info"), get("notions"), get("presets")]);
  notions = stored;
  const options = (first, names) => [el("option", { value: "" }, first), ...names.map((name) => el("option", { value: name }, name))];
  const none = el("p", { className: "note" }, "A notion is a kind of likeness, such as colour. There are none yet.");
  $("notions").replaceChildren(...(notions.length ? notions.map(notionRow) : [none]));
  $("ignore").replaceChildren(...options("nothing", notions.filter(canBlend).map(({ name }) => name)));
  $("preset").replaceChildren(...options("Own prompts", Object.keys(presets)));
  $("fields").replaceChildren(...Object.entries(info.fields).map(([name, kind]) => el("option", { value: `${name}=`, label: kind })));
  $("about").textContent = `${info.collection}: ${info.points.toLocaleString()} images · ${info.model ?? "no model"}`;
  $("draft").hidden = $("text").disabled = !info.reads_text;
  if (!info.reads_text) $("text").placeholder = "This model reads no text: click or drop an image";
  syncControls();
}

const canBlend = (notion) => notion.geometry === "spherical";

function notionRow(notion) {
  const { name } = notion;
  const set = (weight) => {
    const state = current();
    const blendable = notions.filter((other) => canBlend(other) && other.name !== name && Object.hasOwn(state.notions, other.name));
    const others = Object.fromEntries(blendable.map((other) => [other.name, state.notions[other.name]]));
    if (!weight) go({ notions: others });
    else if (canBlend(notion)) go({ notions: { ...others, [name]: weight }, ignore: state.ignore === name ? null : state.ignore });
    else go({ notions: { [name]: 1 }, ignore: null, preset: null, prompts: null });
  };
  return el(
    "div",
    { className: "notion", title: notion.prompts.slice(0, 8).join("\n") },
    el("label", { className: "check" }, el("input", { type: "checkbox", onchange: (event) => set(Number(event.target.checked)) }), name),
    el("input", { type: "range", min: 0, max: 1, step: 0.05, hidden: !canBlend(notion), ariaLabel: `Weight of ${name}`, onchange: (event) => set(Number(event.target.value)) }),
  );
}

export function syncControls() {
  const state = current();
  notions.forEach(({ name }, place) => {
    const [box, slider] = $("notions").children[place].querySelectorAll("input");
    slider.value = Object.hasOwn(state.notions, name) ? state.notions[name] : 0;
    box.checked = slider.value > 0;
  });
  for (const key of ["text", "ignore", "preset", "subject", "prompts"]) {
    if (!(typing && document.activeElement === $(key))) $(key).value = state[key] ?? "";
  }
  $("rerank").checked = state.rerank !== "none";
  $("subject").hidden = !state.preset;
  $("prompts").hidden = Boolean(state.preset);
  $("save").querySelector("button").disabled = !draft(state);
  $("draft-note").textContent = draftHint(state);
  const without = (filter) => go({ where: state.where.filter((each) => each !== filter) });
  $("filters").replaceChildren(...state.where.map((each) => el("button", { ariaLabel: `Remove the filter ${each}`, onclick: () => without(each) }, `${each} ✕`)));
}

function draftHint(state) {
  if (draft(state)) return hasQuery(state) ? "Saving also adapts it to your images." : "Click an image to see it at work.";
  return state.prompts ? "Add a second prompt that differs in what you care about." : "";
}

async function saveDraft() {
  const [state, name] = [current(), $("name").value.trim()];
  $("save").querySelector("button").disabled = true;
  $("draft-note").textContent = "Saving…";
  try {
    await post("notions", { name, ...draft(state) });
    await loadControls();
    $("name").value = "";
    go({ notions: { ...current().notions, [name]: 1 }, preset: null, subject: null, prompts: null });
  } catch (error) {
    syncControls();
    $("draft-note").textContent = error.message;
  }
}

export function wireControls() {
  $("controls").open = !matchMedia("(max-width: 800px)").matches;
  matchMedia("(min-width: 801px)").onchange = (event) => ($("controls").open = event.matches);
  $("rerank").onchange = () => go({ rerank: $("rerank").checked ? null : "none" });
  $("ignore").onchange = () => {
    const { [$("ignore").value]: _, ...others } = current().notions;
    go({ ignore: $("ignore").value, notions: others });
  };
  $("preset").onchange = () => {
    $("name").value = $("preset").value;
    go({ preset: $("preset").value });
  };
  for (const key of ["prompts", "subject"]) {
    $(key).oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => {
        go({ [key]: $(key).value }, { replace: Boolean(current()[key]) });
        typing = null;
      }, TYPING_PAUSE);
    };
  }
  $("save").onsubmit = (event) => {
    event.preventDefault();
    saveDraft();
  };
  $("filter").onsubmit = (event) => {
    event.preventDefault();
    go({ where: [...new Set([...current().where, $("where").value.trim()])] });
    $("where").value = "";
  };
}
