// A component names the request that it wants. An answer to any other is dropped, however late it comes.

import { call, mayPass } from "../api.js";
import { Recent, useLayoutEffect, useState } from "../ui.js";
import { overview, useFreshness } from "./overview.js";

const RETRY_PAUSE = 1500;

// Shown while the server is asked again, so that Back is instant and finds its place.
const answers = new Recent(64);

// Gives { data, isStale, retry }, { error, retry } or { busy, previous }. With no request, it gives {}.
// A `live` request is made again when the collection changes, or may have. The answer to any other becomes stale.
// One that `insists` is made again after a failure that may pass. `ask` is what makes it.
export function useRequest(request, { live = true, remember = true, insists = false, ask = call } = {}) {
  const key = request ? JSON.stringify(request) : null;
  const freshness = useFreshness();
  const { revision } = overview.get();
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
      setOutcome({ key, revision, ...result });
      if (insists && result.error && mayPass(result.error))
        setTimeout(() => asking.signal.aborted || setAttempt(attempt + 1), RETRY_PAUSE);
    };
    ask(request, asking.signal).then(
      (data) => settle({ data }),
      (error) => settle({ error }),
    );
    return () => asking.abort();
  }, [key, live && freshness, attempt]);
  if (!key) return {};
  if (outcome.key === key) return { ...outcome, isStale: !live && outcome.revision !== revision, retry };
  return answers.has(key) ? { data: answers.get(key) } : { busy: true, previous: outcome.data };
}

// Whether the browser failed to load a file, and the handler that says so. A drive may be plugged in again.
export function useFailure(src) {
  const attempt = `${useFreshness()} ${src}`;
  const [failed, setFailed] = useState(null);
  return [failed === attempt, () => setFailed(attempt)];
}
