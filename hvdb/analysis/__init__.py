"""Looking at a collection as a whole: scores, duplicates, charts and sheets."""
