"""Scoring retrieval against labels."""
