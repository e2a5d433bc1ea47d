"""`python -m rapport COMMAND`."""

import sys

from rapport.cli import main

if __name__ == "__main__":
    sys.exit(main())
