"""`rapport population`."""

import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from environment.common.flags import add_flags
from evaluation.invocation import take
from experiments.commands.shared import Command
from experiments.jobs.job import LATEST
from experiments.population import (
    OUTPUTS,
    PopulationSettings,
    diversity,
    plan_population,
    write_pool,
)
from experiments.population.members import alone, kept_members, member_name, peers_of, write_start
from experiments.population.plan import MakerRun, MethodSettings, plan_makers
from experiments.population.pool import load_whole, write_peers
from learning import runtime
from learning.config.configuration import ALIASES
from learning.config.groups import all_groups

_OUTPUTS = (*OUTPUTS, *diversity.OUTPUTS)
_WAITS = "The pool file waits until every run has finished."


def main(words: Sequence[str]) -> int:
    about = (
        "Train agents by self-play, or diverse members by a --method, and list their checkpoints "
        "in a pool file. Training flags serve every run."
    )
    command = Command("population", "--env-name NAME", about, words)
    command.parser.add_argument(
        "--recipe", metavar="NAME|FILE", default="self_play", help="Of every run. [self_play]"
    )
    add_flags(command.parser, [PopulationSettings, MethodSettings, *all_groups()], ALIASES)
    flags, folder = command.parse(), command.folder
    method, recipe = take(MethodSettings, flags), flags.pop("recipe")
    population = take(PopulationSettings, flags, **method.defaults)
    plan = population, recipe, folder, command.runner, command.plugins, flags
    if method.method:
        return _make(command, plan_makers(method, *plan))
    members = plan_population(*plan)

    def conclude(failures: Mapping[Path, str]) -> str:
        if failures:
            return _WAITS
        peers = write_pool(members, folder)
        for name in diversity.OUTPUTS:  # They would describe a pool that has just been replaced.
            (folder / name).unlink(missing_ok=True)
        return f"{peers}\n\n{_next_step(folder)}"

    return command.carry_out([member.job for member in members], _OUTPUTS, conclude)


def _make(command: Command, rounds: list[list[MakerRun]]) -> int:
    def conclude(done: int, failures: Mapping[Path, str]) -> str:
        if failures:
            return _WAITS
        if done == len(rounds):
            return _write_results([run for runs in rounds for run in runs], command.folder)
        for run in rounds[done]:
            write_start(run)
        return f"Round {done} of {len(rounds)} is done."

    for number, runs in enumerate(rounds, 1):
        # Only a dry run comes to a round whose start is not written.
        if any(run.after and not run.start.exists() for run in runs):
            for run in runs:
                print(f"{run.job.name}  {run.job.settings['num_env_steps']:,} steps")
            continue
        jobs = [run.job for run in runs]
        if status := command.carry_out(jobs, (*_OUTPUTS, "starts"), partial(conclude, number)):
            return status
    return 0


def _write_results(runs: list[MakerRun], folder: Path) -> str:
    runtime.prepare(runs[0].job.settings["threads"], cuda=False)
    runs = sorted(runs, key=lambda run: (run.pool != "train", run.pool == "eval", run.population))
    members = {
        member_name(run, member): alone(load_whole(run.job.folder / LATEST), member)
        for run in runs
        if run.pool == "train"
        for member in kept_members(run)
    }
    peers = write_peers(peers_of(runs), folder)
    measures = diversity.write_diversity(diversity.play_each_other(members), folder)
    return f"{peers}\n\n{measures}\n\n{_next_step(folder)}"


def _next_step(folder: Path) -> str:
    return f"Train against them with --pool-file {shlex.quote(str(folder / 'pool.yaml'))}"
