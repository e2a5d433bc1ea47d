"""One HTML page about one run or several, which opens offline."""

from evaluation.report.page import write_report

__all__ = ["write_report"]
