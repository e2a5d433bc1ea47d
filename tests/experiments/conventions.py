"""A matrix game with three known conventions, of which self-play finds the one that pays most."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from environment import GAMES, Outcome
from experiments.jobs import RunnerSettings
from experiments.jobs.job import LATEST
from experiments.population import PopulationSettings
from experiments.population.members import kept_members, write_start
from experiments.population.plan import MethodSettings, plan_makers
from learning import Trainer
from learning.config.configuration import restore_config
from learning.storage.batch import Batch
from tests.experiments.meeting import Meet

RECIPE = Path(__file__).with_suffix(".yaml")
PAYOFFS = np.array([1.0, 0.8, 0.6], np.float32)


@GAMES.register("Conventions")
class Conventions(Meet):
    """Both seats earn a place's payoff if they meet there. The signals say where each went."""

    signals = ("went_1", "went_2")

    def step(self, rows, actions):
        paid, over = PAYOFFS[actions[0]] * (actions[0] == actions[1]), np.ones(len(rows), bool)
        went = {f"went_{place}": np.stack(actions, 1) == place for place in (1, 2)}
        return Outcome(np.stack([paid, paid], 1), over, ~over, went)


def conventions_found(method, seed, folder, **flags):
    """The place of each of three members, trained here and not in processes of their own."""
    population = PopulationSettings(
        train_seeds=(seed,), validation_seeds=(), eval_seeds=(seed + 1,)
    )
    making = MethodSettings(method=method, members=3)
    flags = {"env_name": "Conventions", **flags}
    places = []
    for run, _ in plan_makers(making, population, str(RECIPE), folder, RunnerSettings(), (), flags):
        if run.after:
            write_start(run)
        trainer = Trainer(restore_config(run.job.settings))
        while trainer.step < trainer.last_step:
            trainer.update()
        (run.job.folder / LATEST).parent.mkdir(parents=True)
        trainer.trained().save(run.job.folder / LATEST)
        places += [place_of(trainer.trained(), member) for member in kept_members(run)]
    return places


def place_of(trained, member):
    """Where both of its seats nearly always go, or None."""
    seen = Batch({"obs": torch.ones(1, 1), "policy_id": torch.zeros(1, dtype=torch.long)})
    seats = [trained.seated(seat, member).policy(seen).distribution for seat in (0, 1)]
    meets = (seats[0].log_probs + seats[1].log_probs).exp()[0]
    return int(meets.argmax()) if meets.max() > 0.9 else None


if __name__ == "__main__":
    for method in sys.argv[1:] or ("fcp", "brdiv", "comedi"):
        with tempfile.TemporaryDirectory() as folder:
            found = [conventions_found(method, seed, Path(folder)) for seed in range(31, 41)]
        print(f"{method}: conventions by seed {[len(set(each) - {None}) for each in found]}")
