"""From a request to hits. `flow` shows the stages."""
