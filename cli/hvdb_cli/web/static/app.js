// Draws the view that the URL names, and takes queries by typing, dropping and pasting.

import { upload } from "./api.js";
import { loadControls, syncControls, wireControls } from "./controls.js";
import { $, el, onPlainClick, showError } from "./dom.js";
import { NO_QUERY, current, go, hasQuery } from "./state.js";
import { browse, duplicates, results } from "./views.js";

let request;
let shownView;

async function render() {
  request?.abort();
  const { signal } = (request = new AbortController());
  const state = current();
  const view = state.view === "dupes" ? duplicates : hasQuery(state) ? results : browse;
  const hadFocus = $("view").contains(document.activeElement);
  syncControls();
  showError(null);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = { browse, dupes: duplicates }[link.dataset.view] === view ? "page" : null;
  }
  if (view !== shownView) {
    const message = view === duplicates ? "Comparing all images. A large library takes minutes." : "Loading…";
    $("view").replaceChildren(el("p", { className: "empty", role: "status" }, message));
  }
  $("view").ariaBusy = "true";
  const content = await view(state, signal).catch((error) => {
    if (!signal.aborted) showError(error);
    return [];
  });
  if (signal.aborted) return;
  shownView = view;
  $("view").replaceChildren(...content);
  $("view").ariaBusy = "false";
  if (hadFocus) $("main").focus({ preventScroll: true });
}

async function searchWith(file) {
  if (!file) return;
  $("view").ariaBusy = "true";
  try {
    go({ ...NO_QUERY, ...(await upload(file)) });
  } catch (error) {
    $("view").ariaBusy = "false";
    showError(new Error(`${file.name}: ${error.message}`));
  }
}

$("search").onsubmit = (event) => {
  event.preventDefault();
  go({ ...NO_QUERY, text: $("text").value.trim() });
};
$("choose").onclick = () => $("file").click();
$("file").onchange = () => searchWith($("file").files[0]).then(() => ($("file").value = ""));
$("skip").onclick = onPlainClick(() => $("main").focus());
for (const link of document.querySelectorAll("[data-view]")) {
  link.onclick = onPlainClick(() => go({ ...NO_QUERY, view: link.dataset.view === "dupes" ? "dupes" : null }));
}
addEventListener("paste", (event) => searchWith(event.clipboardData.files[0]));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  $("dropzone").hidden = false;
});
addEventListener("dragleave", (event) => ($("dropzone").hidden ||= !event.relatedTarget));
addEventListener("drop", (event) => {
  $("dropzone").hidden = true;
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  searchWith(event.dataTransfer.files[0]);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  $("text").focus();
});
addEventListener("popstate", render);
addEventListener("statechange", render);

wireControls();
render();
loadControls().catch(showError);
