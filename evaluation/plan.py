"""An online test's settings, checked against the agent and the game, with no choice left open."""

import copy
import dataclasses
from dataclasses import dataclass

import numpy as np

from environment import Task, UserError
from environment.common.arrays import Array
from environment.pools.peers import Pool, label_table
from evaluation.settings import OnlineSettings
from learning.acting.network_peer import own_partners
from learning.checkpoints.trained import Trained, describe_pool, require_same_spaces
from learning.config.monitoring import MonitorSettings, require_playable
from learning.settings import RunSettings
from learning.storage.history import HistorySettings

MOST_ROWS, MOST_OUTSIDE_ROWS = 1024, 32
NUMBERS_IN_A_BLOCK = 2**19
"""A block has fewer rows where its observations, or its episodes' scores, would be more."""
OUTSIDE_STEPS, GUESSED_HORIZON, FEWEST_REPEATS = 100_000, 200, 5
DEFAULT_REPEATS: int = MonitorSettings.model_fields["eval_repeats"].default


@dataclass(frozen=True)
class Plan:
    settings: OnlineSettings
    task: Task
    pool_name: str
    peers: Array
    """The chosen indices into `pool`. Period p starts against `peers[p % len(peers)]`."""
    episodes: int
    repeats: int
    notes: tuple[str, ...]

    @property
    def pool(self) -> Pool:
        pool: Pool = getattr(self.task.pools, self.pool_name)
        return pool

    @property
    def periods(self) -> int:
        return len(self.peers) * self.repeats

    @property
    def block_size(self) -> int:
        most = MOST_OUTSIDE_ROWS if self.task.is_outside else MOST_ROWS
        most = min(most, max(NUMBERS_IN_A_BLOCK // max(self.task.spec.obs_size, self.episodes), 1))
        blocks = -(-self.periods // (self.task.fixed_num_envs or most))
        return -(-self.periods // blocks)

    def schedule(self, first: Array, seed: int) -> Array:
        """[periods, episodes]: the index in the pool of who is played, from the index in `peers`
        of who is met `first`. A change is always to another of the chosen peer sets."""
        random, settings = np.random.default_rng(seed), self.settings
        changes = np.zeros((len(first), self.episodes + 1), np.int64)
        changes[:, list(settings.switch_at)] = 1
        if settings.switch_after:
            low, high = settings.switch_after[0], settings.switch_after[-1]
            stays = random.integers(low, high + 1, (len(first), self.episodes // low))
            np.put_along_axis(changes, stays.cumsum(1).clip(max=self.episodes), 1, axis=1)
        if settings.switches:
            changes *= random.integers(1, len(self.peers), changes.shape)
        indices = (first[:, None] + changes[:, :-1].cumsum(1)) % len(self.peers)
        return np.asarray(self.peers[indices])


def make_plan(trained: Trained, settings: OnlineSettings, task: Task) -> Plan:
    task, monitor = _fitted(trained, task), trained.config[MonitorSettings]
    notes = _notes_on_agent(trained, task)
    pool_name = _choose_pool(trained, settings, task)
    size = len(getattr(task.pools, pool_name))
    if max(settings.peers, default=0) >= size:
        raise UserError(f"--peers: the {pool_name} pool's peer sets are 0 to {size - 1}.")
    peers = np.array(settings.peers or range(size))
    if pool_name != "train":
        notes += _notes_on_peers(trained, task, [getattr(task.pools, pool_name)[n] for n in peers])
    episodes = settings.episodes or default_episodes(trained)
    repeats = settings.repeats or monitor.eval_repeats or DEFAULT_REPEATS
    if not settings.repeats and repeats == DEFAULT_REPEATS and task.is_outside:
        steps = len(peers) * episodes * (task.spec.horizon or GUESSED_HORIZON)
        repeats = min(max(OUTSIDE_STEPS // steps, FEWEST_REPEATS), repeats)
        repeats = max(repeats, task.fixed_num_envs or 0)
    require_playable(len(peers), episodes, repeats, ("--episodes", "--repeats"))
    if repeats == 1:
        notes.append("One period against each peer set gives no intervals: raise --repeats.")
    _check_history_options(trained, settings, episodes)
    if settings.switches:
        _check_switches(settings, len(peers), episodes)
        notes.append("The peers change within a period, which is listed under the first it met.")
    return Plan(settings, task, pool_name, peers, episodes, repeats, tuple(notes))


def default_pool(trained: Trained) -> str:
    return "train" if trained.is_best_response else "eval"


def default_episodes(trained: Trained) -> int:
    config = trained.config
    return config[MonitorSettings].eval_episodes or config[HistorySettings].history_size


def _fitted(trained: Trained, task: Task) -> Task:
    """The task, with its peers labelled as the agent's classifier knows them."""
    own, spec = trained.policy.spec, task.spec
    try:
        require_same_spaces(own, spec, "It")
        peer_spaces = [(each.peer_obs_sizes, each.peer_actions) for each in (own, spec)]
        if trained.is_privileged and peer_spaces[0] != peer_spaces[1]:
            raise UserError("Its privileged history was trained on other peer seats.")
    except UserError as error:
        name = trained.config[RunSettings].env_name
        game = "with these settings" if name == task.name else task.name
        raise UserError(f"This {name} agent cannot play {game}. {error}") from None
    seats = len(spec.label_names)
    names = own.label_names if len(own.label_names) == seats else ((),) * seats
    task = copy.copy(task)
    task.spec = dataclasses.replace(spec, label_names=names)
    if trained.whole:
        task.pools = dataclasses.replace(task.pools, train=[own_partners(trained, len(task.seats))])
    return task


def _notes_on_agent(trained: Trained, task: Task) -> list[str]:
    run, notes = trained.config[RunSettings], list(task.notes)
    if trained.step < run.num_env_steps:
        notes.append(f"The agent has had {trained.step:,} of {run.num_env_steps:,} training steps.")
    if trained.is_warming_up:
        notes.append(
            "It is still in its warm-up (--policy-cls-warmup-steps): its actor is untrained."
        )
    if task.name != run.env_name:
        notes.append(f"The agent was trained on {run.env_name}.")
    if trained.policy.knows_peer:
        notes.append("The agent is told who its peer is, so it plays the training pool.")
    if trained.whole:
        notes.append("The agent was trained by self-play: with --pool train, its peers are itself.")
    return notes


def _notes_on_peers(trained: Trained, task: Task, pool: Pool) -> list[str]:
    notes, names = [], task.spec.label_names
    was_told = any("also trained against" in note for note in task.notes)
    known = sum(each in trained.pool for each in describe_pool(pool))
    if known and pool[0].peers and not (was_told or trained.whole):
        notes.append(f"The agent was trained against {known} of these {len(pool)} peer sets.")
    labelled = (label_table(pool, names, task.settings.peer_labels) >= 0).any(0).sum()
    if trained.classifier and 0 < labelled < len(names):
        notes.append(
            f"Identification covers {labelled} of {len(names)} peer seats: training had no peers "
            "like the others."
        )
    return notes


def _choose_pool(trained: Trained, settings: OnlineSettings, task: Task) -> str:
    if not trained.policy.knows_peer:
        return settings.pool or default_pool(trained)
    reason = "This agent has a network or a latent for each of its training peers"
    if settings.pool not in (None, "train"):
        raise UserError(f"{reason}, so it can only play --pool train.")
    if describe_pool(task.pools.train) != trained.pool:
        raise UserError(f"{reason}, and these settings give other ones.")
    return "train"


def _check_history_options(trained: Trained, settings: OnlineSettings, episodes: int) -> None:
    names = ("window", "reward_drop_ratio")
    if not trained.policy.reads_history:
        settings.needs("an agent that encodes its history", *names)
    if episodes <= (settings.window or 0):
        settings.needs(f"more --episodes than {episodes}", "window")
    if episodes < 3:
        settings.needs("3 or more --episodes", "reward_drop_ratio")


def _check_switches(settings: OnlineSettings, peers: int, episodes: int) -> None:
    names = ("switch_at", "switch_after")
    if peers == 1:
        settings.needs("two or more peer sets", *names)
    if (episode := max(settings.switch_at or settings.switch_after[:1])) >= episodes:
        settings.needs(f"more --episodes than {episode}", *names)
