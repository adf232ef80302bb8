"""Files behind URLs, through fsspec, which is imported only when one is asked for.

`urls` says what a URL may look like, and `allowed` which ones may be fetched. `requests` makes the calls, and
`reading` opens files with them. `failures` makes whatever goes wrong an OSError with no credential in it.
"""
