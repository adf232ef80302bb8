"""The embed step on Ray Data. The driver still plans and commits, so the workers never see the store."""
