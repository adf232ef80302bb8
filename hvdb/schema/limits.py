"""Limits that a default argument needs, kept apart from the libraries that apply them."""

MAX_PIXELS = 268_435_456  # 16,384²: above the 200-megapixel sensors of phones
