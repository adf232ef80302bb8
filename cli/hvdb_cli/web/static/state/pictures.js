// From the URL's name for a picture to what the server has now. Each of these can be a request's `ask`.

import { call } from "../api.js";
import { isPart, numbered } from "../hits.js";

export async function findHit({ id, part }, signal) {
  const { hits } = await call({ path: "parts", query: { id } }, signal);
  const hit = hits.find((each) => isPart(each, part));
  if (hit) return hit;
  throw Object.assign(new Error(`That picture is no longer one of “${id}”.`), { status: 404 });
}

export async function callSearch(search, signal) {
  const withNumber = async (term) =>
    typeof term.part === "string" ? { ...term, ...numbered(await findHit(term, signal)) } : term;
  const [[query], like, unlike] = await Promise.all(
    [[search], search.like, search.unlike].map((terms) => Promise.all(terms.map(withNumber))),
  );
  return call({ path: "search", body: { ...query, like, unlike } }, signal);
}
