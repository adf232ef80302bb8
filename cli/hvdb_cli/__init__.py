"""hvdb's command line and web page. They parse, call the `hvdb` facade, and print."""
