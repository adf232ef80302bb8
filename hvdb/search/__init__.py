"""From a request to hits: resolve, retrieve, collapse, re-rank and page."""
