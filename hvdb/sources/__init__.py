"""Where files come from: local folders, and `remote` ones behind URLs. No picture is decoded here.

Nothing is imported here, as a search needs parts of `remote` and none of the scan.
"""
