// What the visitor should know about the collection and the search, above any view.

import { go } from "../state/route.js";
import { html } from "../ui.js";
import { Warning } from "./messages.js";

const listed = (items) => (items.length > 1 ? `${items.slice(0, -1).join(", ")} and ${items.at(-1)}` : items[0]);

function MissingFolders({ folders }) {
  const missing = Object.entries(folders).map(([folder, reason]) => `${folder} is ${reason}`);
  if (!missing.length) return null;
  const named = listed(
    missing.length > 3 ? [...missing.slice(0, 2), `${missing.length - 2} more are out of reach`] : missing,
  );
  const advice =
    "Searches still work. Plug the drive in. Or, if the photos have moved, " +
    "run `hvdb ingest NEW_FOLDER` and then `hvdb remove OLD_FOLDER`.";
  return html`<${Warning} text="The folder ${named}, so pictures from there cannot be shown. ${advice}" />`;
}

export function Conditions({ collection, steering }) {
  const { gone, alone, setAside, notions, ignore } = steering;
  const lost = listed(gone.map((name) => `“${name}”`));
  return html`
    <${MissingFolders} folders=${collection.missing_folders} />
    ${
      gone.length > 0 &&
      html`<${Warning}
        text=${
          gone.length > 1
            ? `The notions ${lost} no longer exist, so the results are without them.`
            : `The notion ${lost} no longer exists, so the results are without it.`
        }
      >
        <button type="button" onClick=${() => go({ notions, ignore }, { replace: true })}>OK</button>
      <//>`
    }
    ${
      setAside.length > 0 &&
      html`<${Warning} text="Set aside while you search by ${alone}, which works alone: ${listed(setAside)}." />`
    }
  `;
}
