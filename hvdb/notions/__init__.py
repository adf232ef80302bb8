"""Notions: affine maps that keep one kind of likeness."""
