// Each history entry keeps its scroll position. The browser's own way gives up before the tiles have come.

const PAUSE = 200; // browsers limit how often an entry may be rewritten
let wanted = null;
let noting;

export function noteScroll() {
  clearTimeout(noting);
  wanted = null;
  if (history.state?.scrollY !== scrollY) history.replaceState({ ...history.state, scrollY }, "");
}

export function restoreScroll() {
  clearTimeout(noting);
  wanted = history.state?.scrollY ?? 0;
  requestAnimationFrame(approach);
}

// A new list is read from its top. A narrow page has the panel above that, and whoever is in the panel stays there.
export function scrollToList() {
  const main = document.querySelector("main");
  const above = main.getBoundingClientRect().top - parseFloat(getComputedStyle(main).getPropertyValue("--header"));
  if (above < 0) scrollBy(0, above);
  noteScroll();
}

// At the bottom of an endless list more is loaded, and the page's growth calls this again.
function approach() {
  if (wanted === null) return;
  scrollTo(0, wanted);
  if (Math.abs(scrollY - wanted) < 2) wanted = null;
}

history.scrollRestoration = "manual";
new ResizeObserver(approach).observe(document.body);
for (const kind of ["wheel", "touchstart", "pointerdown", "keydown"])
  addEventListener(kind, () => (wanted = null), { passive: true });
addEventListener("scroll", () => {
  clearTimeout(noting);
  if (wanted === null) noting = setTimeout(noteScroll, PAUSE);
});
restoreScroll();
