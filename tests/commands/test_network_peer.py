from collections import defaultdict

import numpy as np
import pytest
import torch

from environment.adapters import PEER_KINDS
from learning import NetworkPeer, load_agent
from learning.acting.player import Player
from learning.model.distributions import Categorical
from tests.commands.runs import ADAPTING, LATENT, PLAIN, SHORT, outside, same, saved
from tests.outside_envs import task_of, zoo_name

ONE_UPDATE = "--num-env-steps 16 --eval-interval 0"
ADAPTS = f"--no-joint-training {ADAPTING}"
RECURS = "--recurrent-policy --rnn-hidden-dim 8 --rnn-chunk-length 4 --all-has-rew-done"
TRANSFORMS = f"{ADAPTS} --encoder-base tf --sample-size 1 {RECURS}"
TIC_TAC_TOE = "pettingzoo:pettingzoo.classic.tictactoe_v3"
RPS = "pettingzoo:pettingzoo.classic.rps_v2"


def pool_of(*folders):
    peers = [{"checkpoint": str(folder), "name": f"peer {n}"} for n, folder in enumerate(folders)]
    return {"train": peers, "eval": ["random"]}


def play(env, steps, seed=0):
    """The ego plays at random. Gives all that it saw."""
    rng, seen, history = np.random.default_rng(seed), env.observe(), []
    for _ in range(steps):
        luck = torch.from_numpy(rng.random((env.num_rows, env.spec.action.width)))
        step = env.step((luck if seen.mask is None else luck * seen.mask).argmax(1, keepdim=True))
        history.append((step.final.obs, step.reward))
        seen = step.next
    return history


@pytest.mark.parametrize(
    ("game", "options", "flags"),
    [
        (TIC_TAC_TOE, {}, f"{ADAPTS} --deterministic-latent"),
        (TIC_TAC_TOE, {}, ""),
        (RPS, {"env_kwargs": {"max_cycles": 3}}, f"{RECURS} --history-size 3 --use-meta-episode"),
        ("KuhnPoker", {}, f"{ADAPTS} --deterministic-latent {RECURS} --normalize-obs"),
    ],
)
def test_each_row_plays_as_an_agent_of_its_own_would(train, monkeypatch, game, options, flags):
    line = f"--env-name {game} {PLAIN} {ONE_UPDATE} --lr 0.1 {flags}"
    folders = [train(line, f"--seed {seed}", into=f"peer{seed}") for seed in (1, 2)]
    # Each row's agent follows the game through `observe`, and must reach the peer's logits.
    agents, rewards, logits, checked = {}, defaultdict(float), [], []
    sample = Categorical.sample

    def watched_sample(distribution):
        logits.append(distribution.parameters)
        return sample(distribution)

    class Shadowed(NetworkPeer):
        learns_from_play = property(lambda self: True, lambda self, value: None)

        def meet(self, rows, variant):
            super().meet(rows, variant)
            agents.update({row: load_agent(folders[n]) for row, n in zip(rows, variant)})

        def report(self, row, done):
            if agents[row]._pending:
                agents[row].observe(self.seen(row), rewards.pop(row, 0), done)

        def seen(self, row):
            raw = getattr(self.game, "raw_observation", None)
            return raw(row, 1) if raw else self.game.observe(np.array([row]), 1)[0]

        def observe(self, rows, reward, done):
            super().observe(rows, reward, done)
            for row, earned, is_done in zip(rows, reward, done):
                rewards[row] += earned
                if is_done:
                    self.report(row, True)
                    rewards.pop(row, 0)

        def act(self, rows):
            logits.clear()
            actions = super().act(rows)
            for (_, slots, at), batch in zip(self._seated(rows), list(logits), strict=True):
                for slot, row, action in zip(slots, rows[at], actions[at]):
                    self.report(row, False)
                    agents[row].act(self.seen(row))
                    decision, _ = agents[row]._pending
                    assert torch.allclose(decision.distribution.parameters, batch[slot], atol=1e-4)
                    agents[row]._pending = decision, torch.tensor([[action]])
                    checked.append(row)
            return actions

    monkeypatch.setattr(Categorical, "sample", watched_sample)
    monkeypatch.setitem(PEER_KINDS._parts, "checkpoint", Shadowed)
    task, rng = task_of(game, pool_file=pool_of(*folders), **options), np.random.default_rng(0)

    def rematch(rows, before, episode):
        return np.where(episode == 0, rng.integers(2, size=len(rows)), before)

    play(task.make(task.pools.train, 4, period_episodes=3, matchmaker=rematch), 24)
    assert len(checked) > 50


def test_it_is_batched_and_leaves_torchs_random_numbers_alone(train, monkeypatch):
    task = task_of("KuhnPoker", pool_file=pool_of(train(SHORT, ADAPTS)))
    before = torch.get_rng_state()
    first, again, other = (play(task.make(task.pools.train, 32, seed), 4) for seed in (1, 1, 2))
    assert torch.equal(torch.get_rng_state(), before)
    assert same(first, again) and not same(first, other)
    sizes, evaluate = [], Player.evaluate
    monkeypatch.setattr(
        Player,
        "evaluate",
        lambda self, inputs: sizes.append(len(inputs["obs"])) or evaluate(self, inputs),
    )
    play(task.make(task.pools.train, 32), 1)
    assert set(sizes) == {32} and len(sizes) <= 2


@pytest.mark.parametrize("flags", [ADAPTS, TRANSFORMS])
def test_a_resume_is_exact_against_it(train, tmp_path, flags):
    game = f"--env-name Overcooked {PLAIN} --eval-interval 0"
    train(game, flags, "--train-pool-size 2 --num-env-steps 16 --lr 0.1", into="peer")
    (tmp_path / "pool.yaml").write_text("train: [checkpoint: peer, random]\neval: [random]")
    line = f"{game} --pool-file pool.yaml --history-size 4 --num-steps 45 --num-env-steps"
    whole, halves = train(line, "270", into="whole"), train(line, "180", into="halves")
    train("--resume", halves, "--num-env-steps 270", into="halves")
    assert (
        saved(whole)["collector"]["env"]["seating"]["peers"][0]["benches"][0]["player"]["places"][1]
        == 3
    )
    assert all(same(saved(whole)[part], saved(halves)[part]) for part in ("policy", "collector"))


def test_continuous_actions_stay_in_their_space_and_a_peer_may_leave(train):
    run = train(f"--env-name {zoo_name('Leaving')} --player-id 2", PLAIN, ONE_UPDATE, ADAPTS)
    pool = {"train": [["random", {"checkpoint": str(run)}]], "eval": ["random"]}
    task = task_of(zoo_name("Leaving"), pool_file=pool, env_kwargs={"leaver": 2})
    assert [reward.tolist() for _, reward in play(task.make(task.pools.train, 2), 9)] == [
        [1, 1]
    ] * 9


@pytest.mark.parametrize(
    ("peer", "reason"),
    [
        (f"{outside('Constant')} {ONE_UPDATE}", "observation size is 1, and this seat's is 13"),
        (f"{SHORT} --no-joint-training {LATENT}", "privileged history"),
        (f"{SHORT} --no-joint-training", "per-opponent policy"),
    ],
)
def test_a_policy_that_cannot_play_is_refused_before_training(
    train, refusal, tmp_path, peer, reason
):
    train(peer, into="peer")
    (tmp_path / "pool.yaml").write_text("train: [random]\neval: [checkpoint: peer]")
    assert reason in refusal("--env-name KuhnPoker --pool-file pool.yaml", PLAIN)
    assert not (tmp_path / "runs").exists()


def test_so_is_one_with_other_actions(train, refusal, tmp_path):
    train(outside("Constant"), ONE_UPDATE, into="peer")
    (tmp_path / "pool.yaml").write_text("train: [checkpoint: peer]\neval: [random]")
    line = f"--env-name {zoo_name('Turns')} --pool-file pool.yaml"
    assert "another action space" in refusal(line, PLAIN)
