"""`rapport population`."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from environment.common.flags import add_flags
from evaluation.invocation import take
from experiments.commands.shared import Command
from experiments.population import OUTPUTS, PopulationSettings, plan_population, write_pool
from learning.config.configuration import ALIASES
from learning.config.groups import all_groups


def main(words: Sequence[str]) -> int:
    about = (
        "Train agents by self-play, and list their early, middle and final checkpoints in a pool "
        "file. Training flags serve every run."
    )
    command = Command("population", "--env-name NAME", about, words)
    command.parser.add_argument(
        "--recipe", metavar="NAME|FILE", default="self_play", help="Of every run. [self_play]"
    )
    add_flags(command.parser, [PopulationSettings, *all_groups()], ALIASES)
    flags, folder = command.parse(), command.folder
    population, recipe = take(PopulationSettings, flags), flags.pop("recipe")
    members = plan_population(population, recipe, folder, command.runner, command.plugins, flags)

    def conclude(failures: Mapping[Path, str]) -> str:
        if failures:
            return "The pool file waits until every run has finished."
        peers, pool = write_pool(members, folder), shlex.quote(str(folder / "pool.yaml"))
        return f"{peers}\n\nTrain against them with --pool-file {pool}"

    return command.carry_out([member.job for member in members], OUTPUTS, conclude)
