"""From queries to hits."""
