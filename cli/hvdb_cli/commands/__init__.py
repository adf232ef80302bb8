"""One module for each command. Each imports little until it runs, so that help is quick."""
