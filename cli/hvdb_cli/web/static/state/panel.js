// Whether the side panel is open. On a narrow page it folds, since it lies above the pictures.

import { store } from "../ui.js";

const wide = matchMedia("(min-width: 801px)");

export const isPanelOpen = store(wide.matches);

export const foldPanelIfNarrow = () => isPanelOpen.set(wide.matches);

wide.onchange = foldPanelIfNarrow;
