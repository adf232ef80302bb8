// A query, with its results by the chosen notions beside the plain ones.

import { apiUrl } from "../api.js";
import { clock, isVideo, nameOf, titleOf } from "../hits.js";
import { Cropper } from "../parts/crop.js";
import { MatchCount, withEnd } from "../parts/matches.js";
import { Empty, Problem, Warnings } from "../parts/messages.js";
import { But, Switches } from "../parts/refining.js";
import { SelectAll } from "../parts/selection.js";
import { Line, Picture, Tile } from "../parts/tile.js";
import { callSearch, findHit } from "../state/pictures.js";
import { useRequest } from "../state/requests.js";
import { go } from "../state/route.js";
import { describe, isCorrected, likeness } from "../state/steering.js";
import { focusMain, html, useLayoutEffect, useRef } from "../ui.js";

const PAGE = 24;
const MAX_K = 480;

function searchOf(state, steering) {
  const { id, part, text, upload, crop, where, rerank } = state;
  const k = Math.min(Math.max(Math.round(Number(state.k)) || PAGE, 1), MAX_K);
  const like = steering.but ? [...steering.like, { text: steering.but }] : steering.like;
  const all = Boolean(state.all) && !isCorrected(steering); // a corrected search has no known end
  const diverse = Boolean(state.diverse) && steering.hasDirections;
  return { id, part, text, upload, crop, where, rerank, k, like, unlike: steering.unlike, all, diverse };
}

export function Results({ state, steering, info, isFitting }) {
  const search = searchOf(state, steering);
  const title = describe(steering);
  const steered = useRequest(title && !isFitting && { ...search, ...likeness(steering) }, { ask: callSearch });
  const plain = useRequest(search, { ask: callSearch });
  const leading = title ? steered : plain;

  const columns = useRef();
  const firstNew = useRef(null);
  const showMore = () => {
    firstNew.current = search.k;
    go({ k: search.k + PAGE }, { replace: true });
  };
  useLayoutEffect(() => {
    if (firstNew.current === null || leading.busy) return;
    const links = [...(columns.current?.firstChild.querySelectorAll(".tile > a") ?? [])];
    (links[firstNew.current] ?? links.at(-1))?.focus();
    firstNew.current = null;
  });

  const shown = leading.data ?? leading.previous;
  const hasMore =
    shown && (leading.busy ? firstNew.current !== null : shown.hits.length === search.k && search.k < MAX_K);
  const column = { steerable: steering.hasDirections, hasFilters: state.where.length > 0 };
  return html`
    <${Query} state=${state} steering=${steering} info=${info}>
      <${Switches} state=${state} steering=${steering} found=${shown} />
    <//>
    <${Warnings} texts=${[steered, plain].flatMap((each) => each.data?.warnings ?? [])} />
    ${shown?.notes.map((note) => html`<p class="note">${note}</p>`)}
    <${Problem} error=${plain.error} retry=${() => [steered, plain].forEach((each) => each.retry?.())} />
    ${
      !plain.error &&
      html`<div class="columns" ref=${columns}>
        ${title && html`<${Column} key="steered" kind="steered" title=${title} answer=${steered} ...${column} />`}
        <${Column} key="plain" kind="plain" title="Plain search" answer=${plain} ...${column} />
      </div>`
    }
    ${
      hasMore && html`<button type="button" class="more" onClick=${() => leading.busy || showMore()}>Show more</button>`
    }
  `;
}

const toPlain = () => document.querySelector(".plain").scrollIntoView();

// While an answer is awaited, the last one stays, dimmed.
function Column({ kind, title, answer, steerable, hasFilters }) {
  const last = useRef();
  const found = (last.current = answer.error ? null : (answer.data ?? last.current));
  const hits = found?.hits;
  const tile = (hit) =>
    html`<${Tile} key=${hit.id} hit=${hit} among=${hits} steerable=${steerable}>
      <${Line} text=${nameOf(hit)} aside=${hit.score.toFixed(2)} />
      ${titleOf(hit) && html`<${Line} text=${titleOf(hit)} />`}
      ${hit.prompt?.split(" · ").map((prompt) => html`<${Line} text=${prompt} wraps />`)}
      ${hit.match === false && html`<${Line} text="No sure match" />`}
    <//>`;
  return html`<section class="panel ${kind}" aria-label=${title} aria-busy=${!answer.data && !answer.error}>
    <div class="heading">
      <h2>${title}</h2>
      ${found && html`<${MatchCount} found=${found} />`}
      ${kind === "steered" && html`<button type="button" class="quiet if-narrow" onClick=${toPlain}>Plain search ↓</button>`}
      ${hits?.length > 0 && html`<${SelectAll} hits=${hits} />`}
    </div>
    <${Problem} error=${answer.error} retry=${answer.retry} />
    ${!hits && !answer.error && html`<${Empty} text="Searching…" />`}
    ${
      hits?.length === 0 &&
      html`<${Empty}
        text=${hasFilters ? "Nothing matches. Try with fewer filters." : "There is nothing else to find."}
      />`
    }
    <div class="grid">${found && withEnd(hits.map(tile), found)}</div>
  </section>`;
}

function Query({ state, steering, info, children }) {
  const hit = useRequest(state.id !== null && { id: state.id, part: state.part }, { ask: findHit }).data;
  const upload = state.upload && apiUrl(`uploads/${encodeURIComponent(state.upload)}`);
  const picture = upload
    ? html`<img src=${upload} alt="" draggable=${false} />`
    : hit?.path && html`<${Picture} hit=${hit} draggable=${false} />`;
  const isPicture = state.id !== null || Boolean(upload);
  const canCrop = picture && info.model;
  const name = hit ? (titleOf(hit) ?? nameOf(hit)) + (isVideo(hit) ? ` at ${clock(hit.time)}` : "") : queryName(state);
  const wholePicture = () => {
    go({ crop: null });
    focusMain();
  };
  return html`<div class="query">
    ${
      isPicture &&
      html`<div class="portrait">${canCrop ? html`<${Cropper} crop=${state.crop}>${picture}<//>` : picture}</div>`
    }
    <div class="stack">
      <h1>${state.crop ? `A part of ${name}` : name}</h1>
      <p class="note">
        ${canCrop && "Drag a box on the picture to search with that part. "}
        ${steering.hasDirections && "On a hit, + asks for more like it, and − for less."}
      </p>
      <div class="row wrap">
        ${isPicture && info.reads_text && steering.hasDirections && html`<${But} but=${state.but} />`}
        ${
          hit &&
          html`<button type="button" onClick=${() => go({ open: { id: hit.id, part: state.part } })}>Details</button>`
        }
        ${state.crop && html`<button type="button" onClick=${wholePicture}>Use the whole picture</button>`}
        ${["like", "unlike"].map((kind) =>
          state[kind].map(
            (each) => html`<${Example} key=${kind + each.id} kind=${kind} picture=${each} others=${state[kind]} />`,
          ),
        )}
      </div>
      ${children}
    </div>
  </div>`;
}

function Example({ kind, picture, others }) {
  const hit = useRequest(picture, { ask: findHit }).data;
  const words = kind === "like" ? "More like" : "Less like";
  const remove = () => {
    go({ [kind]: others.filter((other) => other !== picture) });
    focusMain();
  };
  return html`<button
    type="button"
    class="chip ${kind}"
    aria-label="Remove: ${words} ${hit ? nameOf(hit) : picture.id}"
    onClick=${remove}
  >
    ${words} ${hit?.path ? html`<${Picture} hit=${hit} />` : String(picture.id)} ✕
  </button>`;
}

// What can be said without asking the server.
export function queryName({ id, text, upload }) {
  if (id !== null) return /^(\/|[a-z]:\\|\w+:\/\/)/i.test(id) ? String(id).split(/[/\\]/).pop() : String(id);
  return upload ? "Your image" : text ? `“${text}”` : "Your examples";
}
