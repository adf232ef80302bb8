"""Assets, documents and the record, on a Store."""
