"""A population's seeds and stages, and the pool of one self-play run for each seed."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import pydantic

from environment import GameSettings, Settings, Task, UserError
from environment.common.settings import Count, flag
from environment.names import find_game
from environment.pools.peers import POOL_NAMES
from evaluation.settings import Seed
from experiments.jobs import Job, RunnerSettings
from experiments.jobs.job import LATEST, folder_name
from experiments.population.pool import LearnedPeer, load_whole, write_peers
from experiments.stages import check_inputs, may_report_success
from learning import Config, configure
from learning.config import recipes
from learning.config.monitoring import MonitorSettings
from learning.model.inputs import is_privileged
from learning.settings import RunSettings

OUTPUTS = ("runs", "peers", "pool.yaml")
Stage = Literal["early", "middle", "final"]
STAGES: tuple[Stage, ...] = ("early", "middle", "final")


class PopulationSettings(Settings):
    """Population"""

    train_seeds: tuple[Seed, ...] = pydantic.Field((101, 102, 103, 104), min_length=1)
    """The self-play seeds whose agents are the training peers."""
    validation_seeds: tuple[Seed, ...] = (201,)
    """Those of the validation peers. With none, the training peers serve."""
    eval_seeds: tuple[Seed, ...] = pydantic.Field((301, 302), min_length=1)
    """Those of the held-out peers."""
    desires: tuple[Count, ...] = ()
    """Train every seed once with each of these tastes, in a game that has a setting for them."""
    stages: tuple[Stage, ...] = pydantic.Field(STAGES, min_length=1)
    """The checkpoints of each run that become training peers."""
    held_out_stages: tuple[Stage, ...] = pydantic.Field(("final",), min_length=1)
    """Those that become validation and evaluation peers."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        seeds = (*self.train_seeds, *self.validation_seeds, *self.eval_seeds)
        if len(set(seeds)) < len(seeds):
            raise ValueError(
                f"The seed {max(seeds, key=seeds.count)} is given twice. --train-seeds, "
                "--validation-seeds and --eval-seeds must all differ."
            )
        if len(set(self.desires)) < len(self.desires):
            raise ValueError("--desires names one twice.")
        return self


@dataclass(frozen=True)
class Member:
    pool: str
    stages: tuple[Stage, ...]
    desire: int | None
    job: Job


def plan_population(
    population: PopulationSettings,
    recipe: str,
    folder: Path,
    runner: RunnerSettings,
    plugins: Sequence[str],
    flags: Mapping[str, Any],
) -> list[Member]:
    values, by_desire = flags_by_desire(population, recipe, runner, flags)
    configs = {desire: _self_play(recipe, values, own) for desire, own in by_desire.items()}
    members = []
    for pool in POOL_NAMES:
        stages = population.stages if pool == "train" else population.held_out_stages
        for seed, desire in itertools.product(getattr(population, f"{pool}_seeds"), configs):
            wish, settings = f"desire{desire} " * bool(desire), configs[desire].to_dict()
            title = f"{settings['exp_name'] or 'self-play'} {wish}".strip()
            name, settings = f"{wish}seed{seed}", settings | {"seed": seed, "exp_name": title}
            job = Job.of(name, folder / "runs" / folder_name(name), settings, runner, plugins)
            members.append(Member(pool, stages, desire, job))
    return members


def flags_by_desire(
    population: PopulationSettings, recipe: str, runner: RunnerSettings, flags: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[int | None, dict[str, Any]]]:
    """The recipe's values and the user's together, and the flags for each desire."""
    runner.check_against(flags)
    if "seed" in flags:
        raise UserError("A population takes --train-seeds and --eval-seeds in place of --seed.")
    if "maker" in flags:
        raise UserError("A population takes --method in place of --maker.")
    # The number of seats is not known yet, and these settings would be refused without it.
    alone = {name: x for name, x in flags.items() if name not in GameSettings.self_play_only}
    built_in, own = recipes.load(recipe, alone)
    values = built_in | own | dict(flags)
    preference = find_game(env_name := recipes.env_name_in(values)).Settings.desire_setting or ""
    if preference in flags:
        raise UserError(f"A population takes --desires in place of {flag(preference)}.")
    if population.desires and not preference:
        raise UserError(f"--desires does not apply: {env_name} has no setting for tastes.")
    if str(flags.get("multi_agent")) == "1":
        raise UserError("A population grows by self-play: drop --multi-agent 1.")
    return values, {
        desire: {**flags, **({preference: desire} if desire else {})}
        for desire in population.desires or (None,)
    }


def game_of(values: Mapping[str, Any]) -> Task:
    """The game that these settings name, which must have seats for peers."""
    group = find_game(name := str(values["env_name"])).Settings
    rules = {k: v for k, v in values.items() if k not in (*group.self_play_only, "peer_labels")}
    task = Task(name, group.read_own(rules))
    if len(task.seats) < 2:
        raise UserError(f"{name} has no seats for peers.")
    return task


def _self_play(recipe: str, values: Mapping[str, Any], flags: dict[str, Any]) -> Config:
    """With a seat for every player, and the checkpoints that the stages need."""
    task = game_of(values)
    run = RunSettings.read(
        {key: values[key] for key in ("env_name", "num_env_steps") if key in values}
    )
    kept = {"save_interval": max(run.num_env_steps // 3, 1)}
    if may_report_success(task):
        kept["save_partial_ckpt"] = 3
    added = {key: value for key, value in kept.items() if not values.get(key)}
    flags = {"multi_agent": len(task.seats), **added, **flags}
    config = configure(recipe=recipe, **flags)
    if config[GameSettings].num_policies > 1:
        raise UserError("A population takes one policy from each run: drop --num-policies.")
    require_usable(config)
    return config


def require_usable(config: Config) -> None:
    """Refuse now a run that could not give peers."""
    if is_privileged(config):
        raise UserError(
            "An agent with privileged history cannot be a peer: add --self-obs-mode "
            "--self-action-mode."
        )
    if not config[MonitorSettings].eval_repeats:
        raise UserError("A population scores every run, so --eval-repeats cannot be 0.")
    check_inputs(config)


def write_pool(members: Sequence[Member], folder: Path) -> str:
    """Copy the peers' weights to peers/, and list them. Gives a table for the terminal."""
    peers = (
        LearnedPeer(
            member.pool,
            f"{member.job.name} {stage}",
            f"desire{member.desire}" if member.desire else stage,
            load_whole(file),
            file,
        )
        for member in members
        for stage, file in choose_stages(member.job).items()
        if stage in member.stages
    )
    return write_peers(peers, folder)


def choose_stages(job: Job) -> dict[Stage, Path]:
    """Where success first reached a third and two thirds; failing that, those shares of the steps.

    A stage is left out if a run is too short to have a checkpoint of its own for it.
    """
    final, parts = job.folder / LATEST, job.settings["save_partial_ckpt"] or 0
    last = load_whole(final).step
    partial = [final.with_name(f"partial_{-(-parts * third // 3)}.pt") for third in (1, 2)]
    if (
        all(map(Path.exists, partial))
        and load_whole(partial[0]).step < load_whole(partial[1]).step < last
    ):
        return dict(zip(STAGES, [*partial, final], strict=True))
    saved = {int(file.stem[5:]): file for file in final.parent.glob("step_*.pt")}
    steps, chosen = sorted(step for step in saved if step < last), dict[Stage, Path]()
    for third, stage in enumerate(STAGES[:2], 1):
        if steps:
            nearest = min(steps, key=lambda step: abs(step - last * third / 3))
            chosen[stage], steps = saved[nearest], [step for step in steps if step > nearest]
    return chosen | {"final": final}
