"""The read stage of an ingest on Ray Data. hvdb finds it by the entry point `ray` in `hvdb.runners`.

The driver still plans and commits, so the workers never see the store.
"""
