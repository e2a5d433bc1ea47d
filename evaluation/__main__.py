"""`python -m evaluation run|report|render`: the older form of those `rapport` commands."""

import sys

from rapport.cli import evaluation_main as main

if __name__ == "__main__":
    sys.exit(main())
