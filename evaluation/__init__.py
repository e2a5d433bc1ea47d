"""The online test, its statistics, and reports."""
