// The assets by date, a page at a time. What was loaded is kept, so that Back finds the same list.

import { call } from "../api.js";
import { Recent, store } from "../ui.js";

const PAGE = 300;
const feeds = new Recent(8);

export function feedOf(where) {
  const key = JSON.stringify(where);
  return feeds.set(key, feeds.get(key) ?? makeFeed(where)).get(key);
}

function makeFeed(where) {
  const feed = store({ hits: [], cursor: null, isComplete: false, warnings: [], error: null, revision: null });
  let loading = null;

  async function load(before, revision) {
    loading?.abort();
    const { signal } = (loading = new AbortController());
    try {
      const query = { where, order: "newest", cursor: before.cursor, limit: PAGE };
      const { hits, cursor, warnings } = await call({ path: "points", query }, signal);
      loading = null;
      feed.set({ hits: before.hits.concat(hits), cursor, isComplete: !cursor, warnings, error: null, revision });
    } catch (error) {
      if (signal.aborted) return;
      loading = null;
      feed.set({ ...feed.get(), error });
    }
  }

  return {
    use: feed.use,
    // `revision` is the overview's. The old tiles stay until the new have come.
    restart: (revision) => load({ hits: [], cursor: null }, revision),
    extend: () => loading || feed.get().isComplete || load(feed.get(), feed.get().revision),
  };
}
