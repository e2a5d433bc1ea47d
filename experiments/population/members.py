"""Taking members out of a maker's runs: which of them, at which stages, and their weights."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from environment import GameSettings
from environment.common.arrays import Array, child_seed
from environment.common.global_random import seeded
from experiments.jobs.job import LATEST
from experiments.population.plan import MakerRun
from experiments.population.pool import LearnedPeer, load_whole, save_weights
from experiments.population.seeds import Stage
from learning import Trained
from learning.algo.makers.base import EVENTS, RETURN, episode_means
from learning.checkpoints.trained import new_policy
from learning.config.configuration import restore_config
from learning.files import checkpoint
from learning.model.policy import LatentPolicy


def peers_of(runs: Iterable[MakerRun]) -> Iterator[LearnedPeer]:
    """Each kept member, at each of its pool's stages."""
    for run in runs:
        members = kept_members(run)
        for member, files in zip(members, choose_stages(run, members), strict=True):
            for stage in (stage for stage in files if stage in run.stages):
                name = f"{member_name(run, member)} {stage}"
                kind = f"desire{run.desire}" if run.desire else stage
                agent = alone(load_whole(files[stage]), member)
                yield LearnedPeer(run.pool, name, kind, agent, files[stage])


def member_name(run: MakerRun, member: int) -> str:
    return f"{run.population} member{member}"


def kept_members(run: MakerRun) -> list[int]:
    size = run.job.settings["num_policies"]
    if run.job.settings["maker"] != "hsp":
        return list(range(size - run.keeps, size))
    return most_different(_own_episodes(run.job.folder / LATEST)[:, EVENTS], run.keeps)


def most_different(counts: Array, keeps: int) -> list[int]:
    """`keeps` of the rows of [peers, events], each time the one that is furthest from its nearest
    kept one. Events are scaled by their largest counts. The first is the least like the rest."""
    counts = np.nan_to_num(counts)
    scaled = counts / np.abs(counts).max(0).clip(min=1e-8)
    distance = np.abs(scaled[:, None] - scaled).sum(-1)
    kept = [int(distance.sum(1).argmax())]
    while len(kept) < keeps:
        nearest = distance[:, kept].min(1)
        nearest[kept] = -1
        kept.append(int(nearest.argmax()))
    return sorted(kept)


def choose_stages(run: MakerRun, members: Sequence[int]) -> list[dict[Stage, Path]]:
    """For each member: the first update, the checkpoint nearest half its rise, and the end.

    A stage is left out if a run is too short to have a checkpoint of its own for it.
    """
    final = run.job.folder / LATEST
    if run.stages == ("final",):
        return [{"final": final} for _ in members]
    first = final.with_name("first.pt")
    start, end = (checkpoint.read(file)["step"] for file in (first, final))
    saved = sorted((int(file.stem[5:]), file) for file in final.parent.glob("step_*.pt"))
    between = [file for step, file in saved if start < step < end]
    returns = np.array([_own_episodes(file)[:, RETURN] for file in (first, *between, final)])
    early: dict[Stage, Path] = {"early": first} if start < end else {}
    middles: list[dict[Stage, Path]] = [
        {"middle": between[half_way(returns[:, member]) - 1]} if between else {}
        for member in members
    ]
    return [{**early, **middle, "final": final} for middle in middles]


def half_way(returns: Array) -> int:
    """The index, neither first nor last, of the return that is nearest the midpoint of the lowest
    and the last. NaN stands for no finished episode."""
    known = returns[~np.isnan(returns)]
    target = (known.min() + known[-1]) / 2 if len(known) else 0
    return 1 + int(np.nan_to_num(np.abs(returns[1:-1] - target), nan=np.inf).argmin())


def alone(whole: Trained, member: int) -> Trained:
    """One member in all its seats, as an agent of its own."""
    single = {"num_policies": 1, "critic_sees_partners": False}
    config, spec = restore_config(whole.config.to_dict() | single), whole.policy.spec
    copies = spec.self_play_policies // whole.config[GameSettings].num_policies
    with torch.random.fork_rng(devices=[]):
        policy = new_policy(
            config, dataclasses.replace(spec, self_play_policies=copies, state_size=0)
        )
    _copy_members(whole.policy, [member], policy)
    return Trained(policy.requires_grad_(False), None, whole.pool, whole.step)


def write_start(run: MakerRun) -> None:
    """The weights from which a run starts: the earlier members, and a new one."""
    assert run.after
    earlier, config = load_whole(run.after.job.folder / LATEST), restore_config(run.job.settings)
    size = config[GameSettings].num_policies
    with seeded(child_seed(run.job.settings["seed"], size)):
        policy = new_policy(config, config.task().training_spec)
    _copy_members(earlier.policy, list(range(size - 1)), policy)
    # A checkpoint's own path would make its bytes depend on where the folder is.
    policy.config = restore_config(run.job.settings | {"init_from": None})
    save_weights(Trained(policy, None, earlier.pool, 0), run.start)


def _copy_members(source: LatentPolicy, members: list[int], target: LatentPolicy) -> None:
    """Into the target's first members, with the shared normalisers. A critic that is told of
    another number of partners keeps the weights that both have."""
    weights = source.state_dict()
    have, room = (policy.config[GameSettings].num_policies for policy in (source, target))
    for name, own in target.state_dict().items():
        if name.startswith("state_moments."):
            continue
        if "_moments." in name:
            own.copy_(weights[name])
            continue
        theirs = weights[name].unflatten(0, (-1, have))[:, members]
        own = own.unflatten(0, (-1, room))
        common = tuple(map(slice, map(min, own.shape, theirs.shape)))
        own[common] = theirs[common]


def _own_episodes(file: Path) -> Array:
    """[members, columns]: the mean totals of each one's latest training episodes with itself."""
    state = checkpoint.read(file)
    record = state["objectives"][f"{state['config']['maker']}._extra_state"]["record"]
    return np.asarray(episode_means(record).diagonal().T)
