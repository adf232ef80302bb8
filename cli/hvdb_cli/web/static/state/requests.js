// A component names the request that it wants. An answer to any other is dropped, however late it comes.

import { call } from "../api.js";
import { Recent, useLayoutEffect, useState } from "../ui.js";
import { overview, returns } from "./overview.js";

// Shown while the server is asked again, so that Back is instant and finds its place.
const answers = new Recent(64);

// Gives { data }, { error, retry } or { busy, previous }. With no request, it gives {}.
// A `live` request is made again when the collection changes, or may have.
export function useRequest(request, { live = true, remember = true } = {}) {
  const key = request ? JSON.stringify(request) : null;
  const freshness = overview.use().revision + returns.use();
  const [outcome, setOutcome] = useState({});
  const [attempt, setAttempt] = useState(0);
  const retry = () => {
    setOutcome({});
    setAttempt(attempt + 1);
  };
  useLayoutEffect(() => {
    if (!key) return;
    const asking = new AbortController();
    const settle = (result) => {
      if (asking.signal.aborted) return;
      if (remember && result.data) answers.set(key, result.data);
      else answers.delete(key);
      setOutcome({ key, ...result });
    };
    call(request, asking.signal).then(
      (data) => settle({ data }),
      (error) => settle({ error }),
    );
    return () => asking.abort();
  }, [key, live && freshness, attempt]);
  if (!key) return {};
  if (outcome.key === key) return { ...outcome, retry };
  return answers.has(key) ? { data: answers.get(key) } : { busy: true, previous: outcome.data };
}
