// Preact, with htm's templates in place of a build step. What a template is given stays text.

import { useLayoutEffect, useReducer, useState } from "./vendor/hooks.js";
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export { useEffect, useLayoutEffect, useMemo, useRef, useState } from "./vendor/hooks.js";
export { render } from "./vendor/preact.js";
export const html = htm.bind(h);

export const TYPING_PAUSE = 350; // milliseconds

// A value that lives outside the components. Those that `use` it are drawn again when it is `set`.
export function store(value) {
  const listeners = new Set();
  const subscribe = (listener) => {
    listeners.add(listener);
    return () => listeners.delete(listener);
  };
  return {
    get: () => value,
    set(next) {
      value = next;
      listeners.forEach((listener) => listener());
    },
    use() {
      const [, redraw] = useReducer((count) => count + 1, 0);
      useLayoutEffect(() => subscribe(redraw), [listeners]);
      return value;
    },
  };
}

// What is typed in a box. It follows `settled` when that changes, and nothing else erases it.
export function useTyped(settled) {
  const [typed, setTyped] = useState(settled ?? "");
  useLayoutEffect(() => setTyped(settled ?? ""), [settled]);
  return [typed, setTyped];
}

export const onValue = (take) => (event) => take(event.target.value);

export const withoutDefault = (action) => (event) => {
  event.preventDefault();
  action(event);
};

// The second half of a double click is no second wish.
export const onFirstClick = (action) => (event) => event.detail < 2 && action();

// For a control that is about to vanish, and would take the focus with it.
export const focusMain = () => document.querySelector("main").focus({ preventScroll: true });

// A Map that forgets what was set longest ago.
export class Recent extends Map {
  constructor(limit) {
    super();
    this.limit = limit;
  }

  set(key, value) {
    this.delete(key);
    if (this.size === this.limit) this.delete(this.keys().next().value);
    return super.set(key, value);
  }
}
