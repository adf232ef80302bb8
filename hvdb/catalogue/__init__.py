"""Tables and text files as people save them, and catalogues of pictures."""
