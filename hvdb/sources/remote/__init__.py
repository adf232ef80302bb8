"""Files behind URLs, through fsspec, which is imported only when one is asked for.

`urls` says what a URL may look like, and `allowed` and `redirects` which ones may be fetched. `requests`
makes the calls, and `failures` turns whatever goes wrong into an OSError with no credential in it. On top of
these, `volume` lists folders, `reading` opens files, and `downloads` fetches many side by side.
"""
