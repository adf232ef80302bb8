"""Bringing files and vectors into a collection, and keeping it in step with them."""
