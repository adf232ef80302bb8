"""From files to stored assets, in five stages that hand on plain data. `pipeline` runs them in turn.

1. `discover` lists the files, and matches them with a catalogue.
2. `plan` compares them with what is stored, and says which to read.
3. `read_files` hashes, decodes and embeds them, on the threads or the cluster that `runners` provides.
4. `identify` says which asset each picture is. `defer_swaps` holds back those that cannot be told yet.
5. `commit` writes the changes.
"""
