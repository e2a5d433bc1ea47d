"""Whether history helps: the rule, and the sentence that the terminal and the report share."""

import math

from evaluation.results import Estimate, Verdict

_OPENINGS: dict[Verdict | None, str] = {
    "helps": "History helps",
    "hurts": "History hurts",
    "unclear": "History makes no clear difference",
    None: "There is no interval to tell whether history helps",
}
_MEASURES = {"success": "success rate", "expected_return": "expected return"}
_MOST_DECIMALS = 6


def judge(difference: Estimate) -> Verdict:
    """Clear only if the whole interval lies on one side of zero."""
    if difference.low > 0:
        return "helps"
    return "hurts" if difference.high < 0 else "unclear"


def sentence(
    verdict: Verdict | None, difference: Estimate, measure: str, in_points: bool = False
) -> str:
    """`in_points` gives the difference of two shares in percentage points."""
    numbers = [
        (100 if in_points else 1) * each
        for each in (difference.mean, difference.low, difference.high)
    ]
    decimals = 1 if in_points or abs(numbers[0]) >= 10 else 3
    if nearest := min(map(abs, numbers[1:])):
        # The verdict turns on the side of zero that an end is on, so none may print as zero.
        decimals = min(max(decimals, -math.floor(math.log10(nearest))), _MOST_DECIMALS)
    mean, low, high = (f"{each:+.{decimals}f}" if each else "0" for each in numbers)
    unit = " percentage points" if in_points else ""
    interval = f" (95% interval {low} to {high})" if verdict else ""
    return (
        f"{_OPENINGS[verdict]}: keeping it between episodes changes the "
        f"{_MEASURES.get(measure, measure)} by {mean}{unit}{interval}."
    )
