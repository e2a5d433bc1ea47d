"""A pool of learned peers: self-play runs, each taken at several stages of its training."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import pydantic

from environment import GameSettings, Settings, Task, UserError
from environment.common.settings import Count, flag
from environment.common.yaml_files import to_yaml
from environment.names import find_game
from environment.pools.peers import POOL_NAMES
from evaluation.settings import Seed
from evaluation.text import aligned
from experiments.jobs import Job, RunnerSettings
from experiments.jobs.job import FREE_TO_CHANGE, LATEST, folder_name
from experiments.stages import check_inputs, may_report_success
from learning import Config, Trained, configure
from learning.config import recipes
from learning.config.input_files import fingerprint
from learning.config.monitoring import MonitorSettings
from learning.files import checkpoint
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
    runner.check_against(flags)
    if "seed" in flags:
        raise UserError("A population takes --train-seeds and --eval-seeds in place of --seed.")
    # The number of seats is not known yet, and these settings would be refused without it.
    alone = {name: x for name, x in flags.items() if name not in GameSettings.self_play_only}
    built_in, own = recipes.load(recipe, alone)
    values = built_in | own | dict(flags)
    preference = find_game(env_name := recipes.env_name_in(values)).Settings.desire_setting or ""
    if preference in flags:
        raise UserError(f"A population takes --desires in place of {flag(preference)}.")
    if population.desires and not preference:
        raise UserError(f"--desires does not apply: {env_name} has no setting for tastes.")
    configs = {
        desire: _self_play(recipe, values, {**flags, **({preference: desire} if desire else {})})
        for desire in population.desires or (None,)
    }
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


def _self_play(recipe: str, values: Mapping[str, Any], flags: dict[str, Any]) -> Config:
    """With a seat for every player, and the checkpoints that the stages need. `values` are the
    recipe's and the user's together."""
    group = find_game(name := str(values["env_name"])).Settings
    rules = {k: v for k, v in values.items() if k not in (*group.self_play_only, "peer_labels")}
    task = Task(name, group.read_own(rules))
    if len(task.seats) < 2:
        raise UserError(f"{name} has no seats for peers.")
    run = RunSettings.read(
        {key: values[key] for key in ("env_name", "num_env_steps") if key in values}
    )
    kept = {"save_interval": max(run.num_env_steps // 3, 1)}
    if may_report_success(task):
        kept["save_partial_ckpt"] = 3
    added = {key: value for key, value in kept.items() if not values.get(key)}
    if str(flags.get("multi_agent")) == "1":
        raise UserError("A population grows by self-play: drop --multi-agent 1.")
    flags = {"multi_agent": len(task.seats), **added, **flags}
    config = configure(recipe=recipe, **flags)
    if config[GameSettings].num_policies > 1:
        raise UserError("A population takes one policy from each run: drop --num-policies.")
    if is_privileged(config):
        raise UserError(
            "An agent with privileged history cannot be a peer: add --self-obs-mode "
            "--self-action-mode."
        )
    if not config[MonitorSettings].eval_repeats:
        raise UserError("A population scores every run, so --eval-repeats cannot be 0.")
    check_inputs(config)
    return config


def write_pool(members: Sequence[Member], folder: Path) -> str:
    """Copy the peers' weights to peers/, and list them. Gives a table for the terminal."""
    pools: dict[str, list[dict[str, str]]] = {}
    lines = [["pool", "peer", "step", "from"]]
    (folder / "peers").mkdir(exist_ok=True)
    for member in members:
        for stage, file in choose_stages(member.job).items():
            if stage not in member.stages:
                continue
            name = f"{member.job.name} {stage}"
            path, whole = f"peers/{folder_name(name)}.pt", _load(file)
            state = whole.state_dict()
            # Studies know a peer by its bytes, which must not follow what a rerun may change.
            state["config"] = {k: v for k, v in state["config"].items() if k not in FREE_TO_CHANGE}
            if fingerprint(str(folder / path)) != fingerprint(str(file)):
                checkpoint.write_atomically(folder / path, checkpoint.serialise(state))
            kind = f"desire{member.desire}" if member.desire else stage
            pools.setdefault(member.pool, []).append(
                {"checkpoint": path, "name": name, "kind": kind}
            )
            lines.append([member.pool, name, f"{whole.step:,}", file.name])
    if missing := [pool for pool in ("train", "eval") if pool not in pools]:
        raise UserError(f"The runs are too short to give the {missing[0]} pool's stages.")
    checkpoint.write_atomically(folder / "pool.yaml", to_yaml(pools).encode())
    return aligned(lines)


def choose_stages(job: Job) -> dict[Stage, Path]:
    """Where success first reached a third and two thirds; failing that, those shares of the steps.

    A stage is left out if a run is too short to have a checkpoint of its own for it.
    """
    final, parts = job.folder / LATEST, job.settings["save_partial_ckpt"] or 0
    last = _load(final).step
    partial = [final.with_name(f"partial_{-(-parts * third // 3)}.pt") for third in (1, 2)]
    if all(map(Path.exists, partial)) and _load(partial[0]).step < _load(partial[1]).step < last:
        return dict(zip(STAGES, [*partial, final], strict=True))
    saved = {int(file.stem[5:]): file for file in final.parent.glob("step_*.pt")}
    steps, chosen = sorted(step for step in saved if step < last), dict[Stage, Path]()
    for third, stage in enumerate(STAGES[:2], 1):
        if steps:
            nearest = min(steps, key=lambda step: abs(step - last * third / 3))
            chosen[stage], steps = saved[nearest], [step for step in steps if step > nearest]
    return chosen | {"final": final}


def _load(file: Path) -> Trained:
    """With all its seats."""
    return Trained.from_state(checkpoint.read(file), file)
