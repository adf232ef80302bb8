"""Everything that needs PyTorch. Ingest and search never import this package."""
