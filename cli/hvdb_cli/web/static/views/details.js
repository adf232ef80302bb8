// One asset, large: its pictures, its metadata, its nearest prompts and where the notion looks.

import { apiUrl } from "../api.js";
import { baseName, clock, imageUrl, isPart, isVideo, measures, nameOf, numbered, own, pictureOf, titleOf } from "../hits.js";
import { Link } from "../parts/link.js";
import { Problem } from "../parts/messages.js";
import { select, selection } from "../parts/selection.js";
import { Picture, openedFrom } from "../parts/tile.js";
import { useFailure, useRequest } from "../state/requests.js";
import { closeDetails, go } from "../state/route.js";
import { hasNotion, isFlat, likeness } from "../state/steering.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";

const MAX_NOTIONS = 8;
const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

// The dialog stays in the page, since closing it is what gives the focus back to its button.
export function Details({ picture, steering, collection }) {
  const dialog = useRef();
  useLayoutEffect(() => (picture ? dialog.current.showModal() : dialog.current.close()), [Boolean(picture)]);
  const close = () => dialog.current.close();
  const onClick = (event) => event.target === dialog.current && close(); // on the backdrop
  const list = openedFrom.use();
  const place = list.findIndex((hit) => hit.id === picture?.id);
  const step = (by) => place >= 0 && list[place + by] && go({ open: pictureOf(list[place + by]) });
  // On the window, since a step removes the control that had the focus.
  useLayoutEffect(() => {
    const onKey = ({ key, altKey, target }) => key in STEPS && !altKey && !target.closest("video") && step(STEPS[key]);
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });
  return html`<dialog ref=${dialog} aria-label="Details" onClose=${closeDetails} onClick=${onClick}>
    <div class="corner row">
      <button type="button" onClick=${close}>Close</button>
      <button type="button" aria-label="Previous" hidden=${place < 0} onClick=${() => step(-1)}>←</button>
      <button type="button" aria-label="Next" hidden=${place < 0} onClick=${() => step(1)}>→</button>
    </div>
    ${picture && html`<${Asset} key=${picture.id} picture=${picture} steering=${steering} collection=${collection} />`}
  </dialog>`;
}

function Asset({ picture, steering, collection }) {
  const { data, error, retry } = useRequest({ path: "parts", query: { id: picture.id } });
  const parts = data?.hits ?? [];
  const hit = parts.find((each) => isPart(each, picture.part)) ?? parts[0];
  const isSelected = selection.use().has(hit?.id);
  return html`<div class="details">
    <div class="stack">
      <${Problem} error=${error} retry=${retry} />
      ${hit && html`<${Stage} key=${pictureOf(hit).part} hit=${hit} />`}
      ${parts.length > 1 && html`<${Strip} parts=${parts} shown=${hit} />`}
    </div>
    ${
      hit &&
      html`<div class="stack facts">
        <h2 class="name">${titleOf(hit) ?? nameOf(hit)}</h2>
        <div class="row wrap">
          <${Link} class="button primary" to=${pictureOf(hit)}>Search with this<//>
          <label class="row"
            ><input
              type="checkbox"
              checked=${isSelected}
              onChange=${(event) => select([hit], event.target.checked)}
            />Select</label
          >
        </div>
        <${NearestPrompts} hit=${hit} steering=${steering} stored=${collection.notions} />
        ${
          hit.path &&
          hasNotion(steering) &&
          collection.info.model &&
          html`<${Saliency} hit=${hit} steering=${steering} />`
        }
        <h3>Metadata</h3>
        <${Pairs} pairs=${metadata(hit)} />
      </div>`
    }
  </div>`;
}

function Stage({ hit }) {
  const src = `${apiUrl("video", numbered(hit))}#t=${hit.time}`;
  const [cannotPlay, giveUp] = useFailure(src);
  const [isReadable, setReadable] = useState(false); // otherwise the file is to blame, and not the browser
  if (isVideo(hit) && hit.path && !cannotPlay) {
    const needPicture = ({ target }) => target.videoWidth || giveUp(); // it may know only the sound's format
    return html`<video
      class="stage"
      src=${src}
      poster=${imageUrl(hit)}
      controls
      autoplay
      playsinline
      onError=${giveUp}
      onLoadedMetadata=${needPicture}
    />`;
  }
  return html`
    <div class="stage"><${Picture} hit=${hit} large alt=${nameOf(hit)} onLoad=${() => setReadable(true)} /></div>
    ${
      cannotPlay &&
      isReadable &&
      html`<p class="note" role="status">This browser cannot play the video. The frame is at ${clock(hit.time)}.</p>`
    }
  `;
}

const Strip = ({ parts, shown }) =>
  html`<div class="strip" role="group" aria-label="Its pictures">
    ${parts.map((hit, place) => {
      const label = isVideo(hit) ? `Frame at ${clock(hit.time)}` : `Photo ${place + 1}: ${baseName(hit.path ?? "")}`;
      const show = () => go({ open: pictureOf(hit) });
      return html`<button
        type="button"
        aria-label=${label}
        title=${label}
        aria-pressed=${hit === shown}
        onClick=${show}
      >
        <${Picture} hit=${hit} loading="lazy" />
      </button>`;
    })}
  </div>`;

const Pairs = ({ pairs }) =>
  html`<dl>
    ${pairs.map(
      ([name, value]) =>
        html`<div>
          <dt>${name}</dt>
          <dd>${value}</dd>
        </div>`,
    )}
  </dl>`;

function asText(value) {
  if (Array.isArray(value)) return value.map(asText).join(", ");
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

function metadata(hit) {
  const { taken, place, rating, keywords, camera, duration } = own(hit);
  const columns = Object.entries(hit.payload).filter(([name]) => name !== "_hvdb");
  const facts = {
    taken: taken?.replace("T", " "),
    place,
    rating,
    keywords,
    camera,
    length: duration && clock(duration),
    size: measures(hit),
    file: hit.path,
  };
  return [...columns, ...Object.entries(facts)]
    .filter(([, value]) => (value ?? "") !== "")
    .map(([name, value]) => [name, asText(value)]);
}

// In the space of the search, so that the first is the tile's. Without a notion, in some of those that are stored.
function NearestPrompts({ hit, steering, stored }) {
  const some = stored.filter((notion) => isFlat(notion) && notion.prompts.length).slice(0, MAX_NOTIONS);
  const space = hasNotion(steering)
    ? likeness(steering)
    : some.length > 0 && { notions: Object.fromEntries(some.map(({ name }) => [name, 1])) };
  const { data, error, retry } = useRequest(space && { path: "prompts", body: { ...numbered(hit), ...space } });
  return html`
    <${Problem} error=${error} retry=${retry} />
    ${Object.entries(data ?? {}).map(
      ([name, pairs]) =>
        html`<h3>Nearest in ${name}</h3>
          <${Pairs} pairs=${pairs.map(([prompt, score]) => [score.toFixed(2), prompt])} />`,
    )}
  `;
}

// Only when asked for: it embeds the picture a hundred times, and searches would wait for that.
function Saliency({ hit, steering }) {
  const [isWanted, setWanted] = useState(false);
  const request = isWanted && { path: "explain", body: { ...numbered(hit), ...likeness(steering) } };
  const { data, error, retry, busy } = useRequest(request, { live: false, remember: false });
  return html`
    <button type="button" aria-expanded=${isWanted} onClick=${() => setWanted(!isWanted)}>
      Where the notion looks
    </button>
    <${Problem} error=${error} retry=${retry} />
    ${busy && html`<p class="note" role="status">Covering the picture part by part. This can take half a minute.</p>`}
    ${data && html`<img class="saliency" src=${data.saliency} alt="Saliency map" />`}
    ${data && html`<p class="note">Red: more than plain search. Blue: less.</p>`}
  `;
}
