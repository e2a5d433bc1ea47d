"""The runs in which a maker trains a population's members."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic

from environment import Settings, UserError
from environment.pools.peers import POOL_NAMES
from experiments.jobs import Job, RunnerSettings
from experiments.jobs.job import folder_name
from experiments.population.seeds import (
    PopulationSettings,
    Stage,
    flags_by_desire,
    game_of,
    require_usable,
)
from learning import Config, configure
from learning.algo.makers.settings import MakerSettings
from learning.settings import MakerName

SNAPSHOTS = 20
"""The checkpoints of a run among which a member's middle stage is chosen."""
_FOR_EACH_MEMBER = (
    *("num_env_steps", "num_processes", "lr_decay_steps", "ent_coef_decay_steps"),
    *("reward_weight_steps", "desire_ramp_steps", "save_interval", "eval_interval"),
)

Members = Annotated[int, pydantic.Field(ge=2, le=256)]


class MethodSettings(Settings):
    """Maker of peers"""

    method: MakerName | None = None
    """Each seed trains a population of members, by this maker. Without one, it trains one agent."""
    members: Members = 4
    """The members from each of the --train-seeds."""
    held_out_members: Members | None = None
    """Those from each of the other seeds; by default as many."""
    candidates: int = pydantic.Field(2, ge=1, le=16)
    """`hsp` trains this many peers for each member, and keeps those whose events differ most."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.method:
            self.needs("--method")
        if self.method != "hsp":
            self.needs("--method hsp", "candidates")
        return self

    @property
    def defaults(self) -> dict[str, Any]:
        """Those of `PopulationSettings` that change: one seed is now a whole population."""
        if not self.method:
            return {}
        stages = {} if self.method in ("fcp", "mep") else {"stages": ("final",)}
        return {"train_seeds": (101,), "eval_seeds": (301,), **stages}


@dataclass(frozen=True)
class MakerRun:
    """A run that gives a pool `keeps` members. In `comedi` that is one, its last."""

    pool: str
    stages: tuple[Stage, ...]
    desire: int | None
    population: str
    keeps: int
    job: Job
    after: "MakerRun | None" = None
    """The run whose members this one adds to. Its job starts from their weights, at `start`."""

    @property
    def start(self) -> Path:
        return Path(self.job.settings["init_from"])


def plan_makers(
    method: MethodSettings,
    population: PopulationSettings,
    recipe: str,
    folder: Path,
    runner: RunnerSettings,
    plugins: Sequence[str],
    flags: Mapping[str, Any],
) -> list[list[MakerRun]]:
    """Rounds of runs, each of which needs only those of the round before."""
    if "num_policies" in flags:
        raise UserError("With --method, a population takes --members in place of --num-policies.")
    values, by_desire = flags_by_desire(population, recipe, runner, flags)
    is_in_turn = method.method == "comedi"
    if is_in_turn and values.get("init_from"):
        raise UserError("In comedi every member starts afresh: drop --init-from.")
    rounds: dict[int, list[MakerRun]] = {}
    for pool in POOL_NAMES:
        is_train = pool == "train"
        stages = population.stages if is_train else population.held_out_stages
        members = method.members if is_train else method.held_out_members or method.members
        size = members * (method.candidates if method.method == "hsp" else 1)
        for desire, own_flags in by_desire.items():
            config = _configure(method, size, recipe, values, own_flags)
            steps = _in_turn(config.to_dict()) if is_in_turn else [config.to_dict()]
            for seed in getattr(population, f"{pool}_seeds"):
                title = f"{method.method} {f'desire{desire}' * bool(desire)}".strip()
                whole, run = f"{title} seed{seed}", None
                for number, settings in enumerate(steps):
                    name = f"{whole} member{number}" if is_in_turn else whole
                    settings = settings | {"seed": seed, "exp_name": settings["exp_name"] or title}
                    home = folder / "runs" / folder_name(name)
                    job = Job.of(name, home, settings, runner, plugins)
                    if run:
                        start = {"init_from": str(folder / "starts" / f"{home.name}.pt")}
                        job = dataclasses.replace(job, settings=job.settings | start)
                    keeps = 1 if is_in_turn else members
                    run = MakerRun(pool, stages, desire, whole, keeps, job, run)
                    rounds.setdefault(number, []).append(run)
    return list(rounds.values())


def _configure(
    method: MethodSettings,
    size: int,
    recipe: str,
    values: Mapping[str, Any],
    flags: Mapping[str, Any],
) -> Config:
    """A run of `size` members. Each that learns has the recipe's steps and environments."""
    seats = game_of(values).seats
    added: dict[str, Any] = {"maker": method.method, "num_policies": size}
    added |= {"multi_agent": len(seats), "joint_training": False}
    if method.method in ("brdiv", "hsp") or any(seat != seats[0] for seat in seats):
        added["separate_model"] = True
    if method.method in ("brdiv", "comedi"):
        added |= {"critic_sees_partners": True, "share_actor_critic": False}
    flags = added | dict(flags)
    usual = configure(recipe=recipe, **flags).to_dict()
    learners = 1 if method.method == "comedi" else size
    scaled = {
        name: usual[name] * learners
        for name in _FOR_EACH_MEMBER
        if isinstance(usual.get(name), int)
    }
    scaled.setdefault("save_interval", max(scaled["num_env_steps"] // SNAPSHOTS, 1))
    config = configure(recipe=recipe, **flags | scaled)
    require_usable(config)
    return config


def _in_turn(settings: dict[str, Any]) -> list[dict[str, Any]]:
    """A run for each member. The first has nobody to differ from, and is plain self-play."""
    first = {"maker": "fcp", "num_policies": 1, "critic_sees_partners": False}
    first |= MakerSettings().model_dump()
    sizes = range(2, settings["num_policies"] + 1)
    return [settings | first, *(settings | {"num_policies": size} for size in sizes)]
