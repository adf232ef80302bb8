"""Looking after a collection as a whole: copy, re-embed, export, attach, check and repair."""
