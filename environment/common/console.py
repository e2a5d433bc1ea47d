"""Standard output that can take any text."""

import io
import sys


def escape_unencodable_output() -> None:
    """As standard error does already. Windows redirects to cp1252, which has no λ."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
