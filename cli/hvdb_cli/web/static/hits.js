// Reading a hit, and putting numbers into words.

import { apiUrl } from "./api.js";

export const own = (hit) => hit.payload._hvdb ?? {};

// What names one picture of one asset, in the URL and to the server.
export const pictureOf = (hit) => ({ id: hit.id, part: own(hit).part ?? 0 });

export const isVideo = (hit) => hit.time !== null;

export const baseName = (path) => path.split(/[/\\]/).pop();

export const folderOf = (path) => path.slice(0, -baseName(path).length - 1) || "/";

export const nameOf = (hit) => String(hit.id === own(hit).path ? baseName(hit.id) : hit.id);

// What a catalogue calls it.
export const titleOf = ({ payload }) => [payload.title, payload.name].find((each) => typeof each === "string");

// The version changes with the file, so the browser may keep a picture and never shows an outdated one.
export const imageUrl = (hit, { large = null } = {}) =>
  apiUrl("image", { ...pictureOf(hit), large, v: own(hit).mtime_ns && `${own(hit).hash}-${own(hit).mtime_ns}` });

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const padded = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(rest)}`;
}

export function fileSize(bytes) {
  const [unit, size] = bytes >= 1e9 ? ["GB", 1e9] : bytes >= 1e6 ? ["MB", 1e6] : ["kB", 1e3];
  return `${(bytes / size).toLocaleString(undefined, { maximumFractionDigits: 1 })} ${unit}`;
}

// "4000 × 3000, 2.1 MB", as far as that is known.
export function measures(hit) {
  const { width, height, size } = own(hit);
  return [width && `${width} × ${height}`, size && fileSize(size)].filter(Boolean).join(", ");
}

// As a filter spells it. The date is on the camera's own clock, and no time zone may move it.
export const dayOf = (hit) => own(hit).taken?.match(/^\d{4}-\d\d-\d\d/)?.[0];

const MONTHS = "January February March April May June July August September October November December".split(" ");

export function monthOf(hit) {
  const [year, month] = dayOf(hit)?.split("-") ?? [];
  return year && `${MONTHS[month - 1]} ${year}`;
}
