"""From files to stored assets, in four steps that hand on plain data.

`plan` says which files to read. `embed` reads them. `identify` says which asset each picture is, and
`commit` alone writes. `photos` runs the steps in turn. The second runs on threads (`embedding`) or on Ray
(`on_ray`).
"""
