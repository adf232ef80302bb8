// Query images that are chosen, dropped or pasted.

import { call } from "../api.js";
import { overview } from "../state/overview.js";
import { startErrand, visit } from "../state/route.js";
import { html, store } from "../ui.js";
import { notify } from "./messages.js";

const MAX_BYTES = 100 * 2 ** 20; // the server's limit, which it enforces by hanging up

const isDragging = store(false);

async function whyNot(file) {
  const info = overview.get().data?.info;
  if (info && !info.model)
    return "This collection has no model to read an image with. Click one of its assets to search with that.";
  if (file.size > MAX_BYTES) return `${file.name} is larger than the limit of 100 MB.`;
  try {
    await file.slice(0, 1).arrayBuffer();
    return file.size ? null : `${file.name} is empty.`;
  } catch {
    return `${file.name} cannot be read. If it is a folder, drop one image from it.`;
  }
}

export async function searchWith(file) {
  const refusal = await whyNot(file);
  if (refusal) return notify(refusal);
  const signal = startErrand();
  const dismiss = notify(`Reading ${file.name}…`, "warning");
  try {
    visit(await call({ path: "uploads", body: file }, signal));
  } catch (error) {
    if (!signal.aborted) notify(error.message.replace("the image", () => file.name));
  }
  dismiss();
}

// A word processor adds a picture of the text that it copies. A file manager or a browser adds a name or an address.
function carriesText(clipboard) {
  const text = clipboard.getData("text/plain").trim();
  const namesTheImage = /^\w+:\/\/\S+$/.test(text) || text.endsWith(clipboard.files[0].name);
  return text !== "" && !namesTheImage;
}

addEventListener("paste", (event) => {
  const { clipboardData: clipboard, target } = event;
  if (clipboard.files.length && !carriesText(clipboard)) {
    event.preventDefault();
    searchWith(clipboard.files[0]);
  } else if (!target.closest?.("input:not([type=checkbox]), textarea")) {
    document.querySelector("[type=search]").focus(); // the text then lands there
  }
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  isDragging.set(true);
});
addEventListener("dragleave", (event) => event.relatedTarget || isDragging.set(false));
addEventListener("drop", (event) => {
  isDragging.set(false);
  const { files, items } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  const isFolder = [...items].find((item) => item.kind === "file").webkitGetAsEntry()?.isDirectory;
  if (isFolder)
    notify(
      `${files[0].name} is a folder. Drop one image to search with it. To add the folder, run \`hvdb ingest FOLDER\`.`,
    );
  else searchWith(files[0]);
});

export const DropZone = () => isDragging.use() && html`<div class="dropzone">Drop the image to search with it</div>`;
