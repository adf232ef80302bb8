"""`python -m hvdb_cli`, which is how `torchrun` starts hvdb."""

from hvdb_cli.main import main

main()
