"""`hvdb serve`: an HTTP API over the facade, and a page that uses it."""
