"""`python -m experiments COMMAND`: the older form of those `rapport` commands."""

import sys

from rapport.cli import experiments_main as main

if __name__ == "__main__":
    sys.exit(main())
