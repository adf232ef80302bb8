"""Judging a collection as a whole: scores, audits, neighbours, charts and sheets."""
