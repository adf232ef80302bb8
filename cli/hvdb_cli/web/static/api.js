// Calls to the server. A request is data: { path, query, body, method }.

// The server spells a byte that is not UTF-8 as a lone surrogate. In a URL it is that byte again.
const encode = (value) =>
  String(value).replace(/([\udc80-\udcff])|[^\udc80-\udcff]+/gu, (text, stray) =>
    stray ? `%${(stray.charCodeAt(0) - 0xdc00).toString(16)}` : encodeURIComponent(text.toWellFormed()),
  );

// A list repeats its key, and a blank is left out.
export const queryString = (query) =>
  Object.entries(query)
    .flatMap(([key, value]) => [value].flat().map((item) => [key, item]))
    .filter(([, item]) => item !== null && item !== undefined && item !== "")
    .map(([key, item]) => `${key}=${encode(item)}`)
    .join("&");

export const apiUrl = (path, query = {}) => `api/${path}?${queryString(query)}`.replace(/\?$/, "");

export const notionPath = (name) => `notions/${encodeURIComponent(name)}`;

// Whether the same request may succeed later.
export const mayPass = (error) => !error.status || error.status >= 500;

// Rejects with an error whose message is fit to show, and whose `status` is the server's.
export async function call({ path, query, body, method = body ? "POST" : "GET" }, signal) {
  const content =
    body instanceof Blob
      ? { body }
      : body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  let response, answer;
  try {
    response = await fetch(apiUrl(path, query), { method, signal, ...content });
    answer = response.headers.get("Content-Type") === "application/json" ? await response.json() : {};
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new Error("The server does not answer. Is `hvdb serve` still running?");
  }
  if (response.ok) return answer;
  const message = answer.message ?? `The server failed (${response.status}). Its terminal says why.`;
  throw Object.assign(new Error(message), { status: response.status });
}
