// Reading a hit, and putting numbers into words.

import { apiUrl } from "./api.js";

export const own = (hit) => hit.payload._hvdb ?? {};

// Of a video's frame. Among duplicates a hit stands for the whole video, and has no time of its own.
export const timeOf = (hit) => hit.time ?? own(hit).time;

export const isVideo = (hit) => timeOf(hit) !== undefined;

// What names one picture of one asset to the server.
export const numbered = (hit) => ({ id: hit.id, part: own(hit).part ?? 0 });

const contentOf = (hit) => `h${own(hit).hash?.slice(0, 12)}${isVideo(hit) ? `t${timeOf(hit)}` : ""}`;

// What names it in the URL. One of several goes by its content, as their numbers shift when another comes or goes.
export const pictureOf = (hit) =>
  own(hit).parts && own(hit).hash ? { id: hit.id, part: contentOf(hit) } : numbered(hit);

export const isPart = (hit, part) => part === numbered(hit).part || part === contentOf(hit);

export const baseName = (path) => path.split(/[/\\]/).pop();

export const folderOf = (path) => path.slice(0, -baseName(path).length - 1) || "/";

export const nameOf = (hit) => String(hit.id === own(hit).path ? baseName(hit.id) : hit.id);

// What a catalogue calls it.
export const titleOf = ({ payload }) => [payload.title, payload.name].find((each) => typeof each === "string");

// The version changes with the file, so the browser may keep a picture and never shows an outdated one.
export const imageUrl = (hit, { large = null } = {}) =>
  apiUrl("image", { ...numbered(hit), large, v: own(hit).mtime_ns && `${own(hit).hash}-${own(hit).mtime_ns}` });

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
