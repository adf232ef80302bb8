// What the collection holds. It is asked for again and again, so the page follows changes from a terminal.

import { call } from "../api.js";
import { store } from "../ui.js";

const SHORTEST_PAUSE = 2500;
// An embedded database serves one process at a time. Asking seldom when that is slow leaves it to an ingest.
const PAUSE_PER_WAIT = 8;
const LONGEST_PAUSE = 20_000;

// `revision` counts the changes. After an error, `data` is the last that came.
export const overview = store({ data: null, error: null, revision: 0 });

let newest = null;
let timer;

// Resolves once the store holds an answer that was asked for no earlier than this call.
export function refreshOverview() {
  clearTimeout(timer);
  const started = performance.now();
  const settle = (outcome) => {
    if (asked !== newest) return newest;
    keep(outcome);
    const pause = Math.min(Math.max(SHORTEST_PAUSE, PAUSE_PER_WAIT * (performance.now() - started)), LONGEST_PAUSE);
    timer = setTimeout(() => document.hidden || refreshOverview(), pause);
  };
  const asked = call({ path: "overview" }).then(
    (data) => settle({ data, error: null }),
    (error) => settle({ data: overview.get().data, error }),
  );
  return (newest = asked);
}

function keep({ data, error }) {
  const before = overview.get();
  const isSame = JSON.stringify(data) === JSON.stringify(before.data);
  if (isSame && error?.message === before.error?.message) return;
  const isNews = !error && (before.data || before.error);
  overview.set({ data, error, revision: before.revision + (isNews ? 1 : 0) });
}

// Counts the visitor's returns from another window, where a value may have changed that no overview shows.
export const returns = store(0);

// Grows whenever an answer or a file may have changed.
export const useFreshness = () => overview.use().revision + returns.use();

function welcomeBack() {
  if (document.hidden) return;
  refreshOverview();
  returns.set(returns.get() + 1);
}

addEventListener("focus", welcomeBack);
document.addEventListener("visibilitychange", welcomeBack);
refreshOverview();
