"""Collections across a boundary: copying, attaching and checking them."""
