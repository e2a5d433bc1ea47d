"""Planning a cross-play: every agent against every peer set, and a best response to each."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import pydantic

from environment import PeerSet, Settings, Task, UserError
from environment.common.settings import Count, Repeats
from environment.pools.pool_files import PoolFile
from evaluation import OnlineSettings
from evaluation.plan import default_episodes, make_plan
from evaluation.settings import Seed
from experiments.cross_play.entrants import Entrant, load_entrants, shared_game
from experiments.jobs import Job, RunnerSettings
from experiments.jobs.job import short_digest
from learning import NetworkPeer, Trained, configure
from learning.acting.network_peer import check_network_peers
from learning.checkpoints.trained import remembers
from learning.config.configuration import restore_config

OUTPUTS = ("scores", "best_responses", "cross_play.csv", "summary.csv", "report.html")


class CrossPlaySettings(Settings):
    """Cross-play"""

    pool_file: str | None = None
    """The peers; by default those that the agents' own settings give."""
    pool: Literal["eval", "validation", "train"] = "eval"
    """Which of their pools to play."""
    repeats: Repeats = 100
    """Periods against each peer set."""
    episodes: Count | None = None
    """Episodes in a period; by default the most that any of the agents is evaluated with."""
    proximity: bool = False
    """Also give (score − random) / (best response − random), in the game's own reward. Best
    responses are trained once, and kept in the --run-dir."""
    best_response_recipe: str = "best_response"
    """The recipe, by name or as a file, of a best response to one peer set."""
    best_response_steps: Count | None = None
    """Its --num-env-steps; by default the recipe's."""
    best_response_seed: Seed = 1
    """Its --seed."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.proximity:
            names = (name for name in type(self).model_fields if name.startswith("best_response"))
            self.needs("--proximity", *names)
        return self


@dataclass(frozen=True)
class CrossPlay:
    settings: CrossPlaySettings
    entrants: list[Entrant]
    peers: list[str]
    scorings: list[Job]
    """One for each entrant."""
    best_responses: list[Job]
    """One for each peer set, or none."""

    @property
    def jobs(self) -> list[Job]:
        """The long ones first. Equal agents, and equal peers, share a job."""
        return list({job.folder: job for job in (*self.best_responses, *self.scorings)}.values())


def plan_cross_play(
    sources: Sequence[str],
    settings: CrossPlaySettings,
    folder: Path,
    runner: RunnerSettings,
    plugins: Sequence[str],
    listed: PoolFile | None = None,
) -> CrossPlay:
    listed = PoolFile.load(settings.pool_file) if settings.pool_file else listed
    entrants = load_entrants(sources)
    game = shared_game(entrants, listed)
    task = restore_config(game).task()
    check_network_peers(task)
    pool: Sequence[PeerSet] = getattr(task.pools, settings.pool)
    episodes = settings.episodes or max(default_episodes(each.trained) for each in entrants)
    test = {"repeats": settings.repeats, "episodes": episodes}

    def cached(name: str, within: str, values: Mapping[str, Any], **options: Any) -> Job:
        job = Job.of(name, folder, values, runner, plugins, **test, **options)
        return dataclasses.replace(job, folder=folder / within / short_digest(job.identity))

    scorings = []
    for entrant in entrants:
        values = task.settings.model_dump() | game | entrant.wrappers | {"agent": str(entrant.file)}
        job = cached(entrant.name, "scores", values, pool=settings.pool, references=False)
        own_task = restore_config(values).task()
        make_plan(entrant.trained, OnlineSettings.read(job.test), own_task)
        scorings.append(job)
    best_responses = [
        cached(
            f"best response to {peers.name}",
            "best_responses",
            _best_response(settings, game, task, number, episodes),
            pool="train",
        )
        for number, peers in enumerate(pool if settings.proximity else ())
    ]
    return CrossPlay(settings, entrants, [peers.name for peers in pool], scorings, best_responses)


def _best_response(
    settings: CrossPlaySettings, game: Mapping[str, Any], task: Task, number: int, episodes: int
) -> dict[str, Any]:
    """The settings of a run against one peer set. Of a pool file they keep that set alone, so
    that the run serves again whatever the file calls it, and whoever else is listed."""
    flags = {**game, "seed": settings.best_response_seed, "value_obj": False}
    if listed := task.settings.pool_file:
        players = {"random", "scripted", "checkpoint", "built_in", "clone", "kwargs"}
        chosen = (getattr(listed, settings.pool) or listed.train)[number]
        alone = [
            p.model_dump(include=players) | {"name": f"peer {n}"} for n, p in enumerate(chosen)
        ]
        flags["pool_file"] = {"train": [alone], "eval": [alone]}
        flags.pop("rule_based_opponents", None)
    else:
        flags |= {"opponent_id": number, "opponent_pool": settings.pool}
    if _may_adapt(getattr(task.pools, settings.pool)[number]):
        flags["history_size"] = episodes
    if settings.best_response_steps:
        flags["num_env_steps"] = settings.best_response_steps
    try:
        return configure(recipe=settings.best_response_recipe, **flags).to_dict()
    except UserError as error:
        raise UserError(
            f"--best-response-recipe {settings.best_response_recipe}: {error}"
        ) from None


def _may_adapt(peers: PeerSet) -> bool:
    """Whether the length of a period can matter to how they play."""
    return any(
        remembers(Trained.load(peer.parameters["path"]).policy)
        if peer.player is NetworkPeer
        else peer.player.learns_from_play or "player" in peer.parameters
        for peer in peers.peers
    )
