"""Finding copies of a picture: candidates from the index, confirmed on the files, and put into groups."""
