"""The ratio sweep, under each condition and beside the baselines, and the stage-wise test."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
import pydantic
import torch
from pydantic import Field
from tqdm import tqdm

from environment import Settings, Task
from environment.adapters.settings import OutsideSettings
from environment.common.settings import Positive, Repeats
from environment.time_aware.settings import HIGHEST_RATIO, LOWEST_RATIO
from evaluation.time_aware.stages import Stages, stage_ratios
from evaluation.time_aware.trial import Episodes, Trial, joined, open_trial, task_at
from learning.checkpoints.trained import Trained
from learning.model.policy import LatentPolicy

RATIOS = tuple(tenths / 10 for tenths in range(2, 11))
FEW_RATIOS = (0.2, 0.6, 1.0)
STRETCH = 4
NOMINAL = "nominal"

Changes = dict[str, pydantic.JsonValue]
Summary = dict[str, Any]
"""`success`, and for each measure its `mean` and `deviation` over successes: None without any."""


class ScoringSettings(Settings):
    """Final tests"""

    test_episodes: Repeats = 2000
    """Episodes behind each score."""
    outside_physics: Changes | None = None
    """The task's settings for physics outside the training range, as YAML or JSON, such as
    '{rope_length: 0.4}' or '{env_kwargs: {gravity: 12}}'. The sweep is repeated with them."""
    disturbance: Changes | None = None
    """Likewise, its settings that push the object."""
    physics_ranges: Changes | None = None
    """Values for each of some of the task's settings, such as '{rope_length: [0.2, 0.4, 0.6]}' or
    '{env_kwargs: {gravity: [8, 12]}}'. Each value is tested alone, at three ratios."""
    stage_shares: tuple[Positive, ...] = (0.15, 0.35, 0.15, 0.35)
    """The stage-wise test's shares of the schedule: fast, slow, fast and so on."""
    mean_ratio: Annotated[float, Field(gt=LOWEST_RATIO, lt=HIGHEST_RATIO)] = 0.5
    """That test's mean ratio."""

    @property
    def conditions(self) -> dict[str, Changes]:
        others = {"outside_physics": self.outside_physics, "disturbance": self.disturbance}
        return {NOMINAL: {}} | {name: changes for name, changes in others.items() if changes}

    @property
    def physics_points(self) -> list[tuple[str, float, Changes]]:
        """Each has its setting's name, its value, and the changes to the task that make it."""
        points: list[tuple[str, float, Changes]] = []
        for name, given in (self.physics_ranges or {}).items():
            is_nested = isinstance(given, dict)
            for key, values in (given if isinstance(given, dict) else {name: given}).items():
                listed = values if isinstance(values, list) else []
                numbers = [each for each in listed if isinstance(each, int | float)]
                if not numbers or numbers != values:
                    raise ValueError(f"--physics-ranges: {key} needs a list of numbers.")
                points += [(key, x, {name: {key: x} if is_nested else x}) for x in numbers]
        return points

    @pydantic.field_validator("outside_physics", "disturbance", "physics_ranges", mode="before")
    @classmethod
    def _read_changes(cls, value: Any) -> Any:
        return value and OutsideSettings.read_mapping(value)

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.stage_shares) < 2 or not math.isclose(sum(self.stage_shares), 1, abs_tol=1e-3):
            raise ValueError("--stage-shares takes two or more shares that add up to 1.")
        _ = self.physics_points
        return self


def score_all(
    agent: Trained,
    baselines: Mapping[str, LatentPolicy],
    settings: ScoringSettings,
    rows: int,
    seed: int,
) -> dict[str, Any]:
    """Baselines are blind to time. The one called `init` is also played stretched."""
    blind = {name: (policy, 1) for name, policy in baselines.items()}
    if "init" in baselines and agent.policy.spec.action.continuous:
        blind["init_stretched"] = baselines["init"], STRETCH
    episodes, conditions = settings.test_episodes, settings.conditions
    total = len(conditions) * (len(RATIOS) + len(blind)) + 2
    total += len(settings.physics_points) * (len(FEW_RATIOS) + ("fastest" in baselines))
    bar = tqdm(total=total, unit=" tests", disable=None, leave=False)

    def score(
        task: Task, policy: LatentPolicy, stretch: int = 1, stages: Stages | None = None
    ) -> Summary:
        with open_trial(task, policy, min(rows, episodes), seed, stretch) as trial:
            summary = summarise(play(trial, episodes, stages))
        bar.update()
        if not stages:
            del summary["slow_instability"]
        return summary

    def under(changes: Changes) -> dict[str, Any]:
        sweep = [{"ratio": r} | score(task_at(agent, r, changes), agent.policy) for r in RATIOS]
        others = {
            name: {"ratio": 1 / stretch} | score(task_at(agent, 1 / stretch, changes), one, stretch)
            for name, (one, stretch) in blind.items()
        }
        return {"changes": changes, "sweep": sweep, "baselines": others}

    def at_point(name: str, value: float, changes: Changes) -> dict[str, Any]:
        policy = agent.policy
        scores = {f"ratio {r:g}": score(task_at(agent, r, changes), policy) for r in FEW_RATIOS}
        if "fastest" in baselines:
            scores["fastest"] = score(task_at(agent, 1, changes), baselines["fastest"])
        return {"setting": name, "value": value, "scores": scores}

    def in_stages(fast: float, slow: float) -> Summary:
        stages = Stages(settings.stage_shares, fast, slow)
        summary = score(task_at(agent, settings.mean_ratio), agent.policy, stages=stages)
        return {"fast": fast, "slow": slow, **summary, "profile": stages.profile()}

    with bar:
        return {
            "conditions": {name: under(changes) for name, changes in conditions.items()},
            "robustness": [at_point(*point) for point in settings.physics_points],
            "stage_wise": {
                "shares": settings.stage_shares,
                "staged": in_stages(*stage_ratios(settings.stage_shares, settings.mean_ratio)),
                "constant": in_stages(settings.mean_ratio, settings.mean_ratio),
            },
        }


def play(trial: Trial, episodes: int, stages: Stages | None = None) -> Episodes:
    """Each row's share is fixed beforehand, or short episodes would count more often."""
    rows, timed = trial.env.num_rows, trial.timed
    owed, parts = np.bincount(np.arange(episodes) % rows, minlength=rows), []
    while (owed > 0).any():
        if stages:
            ratio, is_slow = stages.at(timed.clocks, timed.step_seconds)
            timed.command(torch.ones_like(is_slow), ratio[:, None])
            ended, finished = trial.step(is_slow)
            stages.record(timed.last.instability, trial.outcome.valid)
        else:
            ended, finished = trial.step()
        parts.append({name: values[owed[ended] > 0] for name, values in finished.items()})
        owed[ended] -= 1
    return joined(parts)


def summarise(episodes: Episodes) -> Summary:
    won = episodes["success"] > 0
    summary: Summary = {
        name: {
            "mean": round(float(values[won].mean()), 5) if won.any() else None,
            "deviation": round(float(values[won].std()), 5) if won.any() else None,
        }
        for name, values in episodes.items()
    }
    return summary | {"success": float(won.mean())}


def plain_sweep(results: Mapping[str, Any]) -> list[dict[str, float | None]]:
    """The means of the nominal sweep. `instability` is an episode's peak."""
    names = {"duration": "duration", "schedule": "schedule", "instability": "peak_instability"}
    return [
        {"ratio": each["ratio"], "success": each["success"]}
        | {name: each[measure]["mean"] for name, measure in names.items()}
        for each in results["conditions"][NOMINAL]["sweep"]
    ]
