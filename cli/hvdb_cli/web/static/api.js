// Calls to the server, and query strings that can carry any file name.

// The server spells a byte that is not UTF-8 as a lone surrogate. In a URL it is that byte again.
const encode = (value) =>
  [...String(value)]
    .map((char) => (/^[\udc80-\udcff]$/u.test(char) ? `%${(char.charCodeAt(0) - 0xdc00).toString(16)}` : encodeURIComponent(char.toWellFormed())))
    .join("");

export const queryString = (pairs) =>
  pairs.filter(([, value]) => value !== null && value !== undefined && value !== "").map(([key, value]) => `${key}=${encode(value)}`).join("&");

export const imageUrl = (hit, large) =>
  `api/image?${queryString([["id", hit.id], ["part", hit.payload._hvdb?.part], ["large", large]])}`;

async function call(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("The server does not answer. Is `hvdb serve` still running?");
  }
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  throw new Error(body.detail ?? `The server failed (${response.status}). Its terminal says why.`);
}

export const get = (path, pairs = [], signal) => call(`${path}?${queryString(pairs)}`, { signal });

export const post = (path, body, signal) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), signal });

export const upload = (file) => call("uploads", { method: "POST", body: file });
