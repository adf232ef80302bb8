"""Tests for a plugin's author to run on a `Store`. They need pytest."""

import pytest

pytest.register_assert_rewrite("hvdb.testing.stores")  # before its import, so that a failure shows its values

from hvdb.testing.stores import StoreConformance  # noqa: E402

__all__ = ["StoreConformance"]
