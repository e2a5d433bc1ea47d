"""Values that change over a run, as functions of the step, so that resuming needs no state."""


def ramp(step: int, length: int | None, start: float, end: float) -> float:
    """From `start` to `end` over `length` steps, then level. With no length, `start`."""
    if not length:
        return start
    return start + (end - start) * min(step / length, 1.0)


def crossed(before: int, after: int, interval: int | None) -> bool:
    """Whether a multiple of `interval` lies in (before, after]."""
    return bool(interval and after // interval > before // interval)
