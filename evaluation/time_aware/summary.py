"""The results of the time-aware tests, as text."""

from collections.abc import Mapping
from typing import Any

_COLUMNS = {
    "duration": "duration",
    "schedule": "schedule",
    "mismatch": "mismatch",
    "peak I": "peak_instability",
    "bound": "bound",
    "summed I": "summed_instability",
}
_NAME_WIDTH = 16


def title_of(condition: str) -> str:
    return condition.replace("_", " ").capitalize()


def by_setting(results: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The points of each range of physics, in rising order."""
    ranges: dict[str, list[dict[str, Any]]] = {
        each["setting"]: [] for each in results["robustness"]
    }
    for point in sorted(results["robustness"], key=lambda each: each["value"]):
        ranges[point["setting"]].append(point)
    return ranges


def describe_results(results: Mapping[str, Any]) -> str:
    lines = []
    for name, condition in results["conditions"].items():
        lines.append(_line(title_of(name), "success", *_COLUMNS))
        scores = {f"ratio {each['ratio']:g}": each for each in condition["sweep"]}
        for label, each in (scores | condition["baselines"]).items():
            means = (_mean(each, measure) for measure in _COLUMNS.values())
            lines.append(_line(f"  {label}", f"{each['success']:.2%}", *means))
        lines.append("")
    for setting, points in by_setting(results).items():
        lines += [f"Success by {setting}", _line("", *points[0]["scores"])]
        for point in points:
            successes = (f"{each['success']:.2%}" for each in point["scores"].values())
            lines.append(_line(f"  {point['value']:g}", *successes))
        lines.append("")
    lines.append(_line("Stage-wise", "success", "fast", "slow", "mismatch", "slow I"))
    for name in ("staged", "constant"):
        each = results["stage_wise"][name]
        ratios = (f"{each[stage]:.2f}" for stage in ("fast", "slow"))
        means = (_mean(each, measure) for measure in ("mismatch", "slow_instability"))
        lines.append(_line(f"  {name}", f"{each['success']:.2%}", *ratios, *means))
    return "\n".join(
        [*lines, "", "Times are in seconds. All but success are means over successes."]
    )


def _line(name: str, *cells: str) -> str:
    return name.ljust(_NAME_WIDTH) + "".join(cell.rjust(10) for cell in cells)


def _mean(summary: Mapping[str, Any], measure: str) -> str:
    mean = summary[measure]["mean"]
    return "-" if mean is None else f"{mean:.2f}"
