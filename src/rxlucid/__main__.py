"""`python -m rxlucid`, which is how `torchrun` starts it."""

from rxlucid.cli.app import main

if __name__ == "__main__":
    main()
