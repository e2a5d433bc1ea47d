"""Games with known answers, and short ways to train and score on them."""

import numpy as np
import torch
from gymnasium import spaces

from environment import GAMES, Game, GameSettings, Outcome, Peer, PeerSet, PeerSpec, Pools, Seat
from learning import Trainer, configure
from learning.acting.player import Player
from learning.storage.history import HistorySettings

SECRETS = 3
LATENT = {
    "latent_training": True,
    "e2e_obj": True,
    "use_latent_critic": True,
    "self_obs_mode": True,
    "self_action_mode": True,
    "pre_hidden_dims": [16],
    "post_hidden_dims": [],
    "latent_dim": 8,
}


class Keeper(Peer):
    """Always plays its secret."""

    def act(self, rows):
        return np.array([variant["secret"] for variant in self.variants])[self.variant[rows]]


class TinyGame(Game):
    def __init__(self, settings, num_envs, seed):
        super().__init__(settings, num_envs, seed)
        self.seats = tuple(
            Seat(name, self.observation_space, spaces.Discrete(SECRETS)) for name in ("ego", "peer")
        )

    def pools(self):
        pool = [PeerSet((PeerSpec(Keeper, {"secret": n}, f"keeps {n}"),)) for n in range(SECRETS)]
        return Pools(pool, pool, pool)


@GAMES.register("Guess")
class Guess(TinyGame):
    """One guess at the peer's secret, which only the final observation shows.

    Over a period of four episodes the best mean is (1/3 + 3) / 4; without memory it is 1/3.
    """

    observation_space = spaces.Discrete(1 + SECRETS)
    horizon = 1
    signals = ("success",)

    def __init__(self, settings, num_envs, seed):
        super().__init__(settings, num_envs, seed)
        self.shown = np.zeros(num_envs, np.int64)

    def reset(self, rows):
        self.shown[rows] = 0

    def observe(self, rows, seat):
        return np.eye(1 + SECRETS, dtype=np.float32)[self.shown[rows]]

    def step(self, rows, actions):
        self.shown[rows] = 1 + actions[1]
        right, over = actions[0] == actions[1], np.ones(len(rows), bool)
        return Outcome(np.stack([right, ~right], 1), over, ~over, {"success": right})

    def arrays(self):
        return {"shown": self.shown}


class RaggedSettings(GameSettings):
    """Ragged"""

    generous_to: int | None = None
    """Episodes against this secret pay more."""


@GAMES.register("Ragged")
class Ragged(TinyGame):
    """Noise to look at, in episodes of 1 to 4 steps that are terminated or truncated."""

    Settings = RaggedSettings
    observation_space = spaces.Box(-1, 1, (1, 2, 2))
    horizon = 4
    signals = ("key_point", "desire_reward", "advice", "advice_of_0")

    def __init__(self, settings, num_envs, seed):
        super().__init__(settings, num_envs, seed)
        self.clock = np.random.default_rng(seed).integers(1000, size=num_envs)
        self.time = np.zeros(num_envs, np.int64)

    def reset(self, rows):
        self.time[rows] = 0
        self.clock[rows] += 1

    def observe(self, rows, seat):
        return np.sin(self.clock[rows, None] ** 2 * np.arange(1.0, 5) + seat).astype(np.float32)

    def step(self, rows, actions):
        self.clock[rows] += 1
        self.time[rows] += 1
        obs = self.observe(rows, 0)
        reward = obs[:, 1] * actions[0] + 5 * (actions[1] == self.settings.generous_to)
        signals = {"key_point": obs[:, 2] > 0, "desire_reward": reward / 2}
        signals["advice"] = np.where(obs[:, 3] > 0, actions[1], -1)
        signals["advice_of_0"] = np.zeros(len(rows))
        return Outcome(np.stack([reward] * 2, 1), obs[:, 0] > 0.6, self.time[rows] == 4, signals)

    def arrays(self):
        return {"clock": self.clock, "time": self.time}


def trainer_for(env_name, recipe=None, **flags):
    plain = (
        {} if recipe else {"algo": "ppo", "hidden_dims": [16], "num_processes": 6, "num_steps": 9}
    )
    return Trainer(configure(env_name, recipe, **(plain | {"threads": 1, "cuda": False} | flags)))


def trained_for(updates, env_name, recipe=None, **flags):
    trainer = trainer_for(env_name, recipe, **flags)
    for _ in range(updates):
        trainer.update()
    return trainer


@torch.no_grad()
def mean_reward(trainer, steps=None, rows=60):
    """The mean reward of a step, on the training pool, with the most likely actions."""
    episodes, policy, task = (
        trainer.config[HistorySettings].history_size,
        trainer.policy,
        trainer.task,
    )
    env = task.make(task.pools.train, rows, 7, period_episodes=episodes, watch=Player.watch(policy))
    player, seen, rewards = Player(policy, rows), env.observe(), []
    for _ in range(steps or episodes):
        decision = player.decide(seen, noisy=False)
        action = decision.distribution.mode()
        step = env.step(action)
        player.observe(decision, action, step)
        seen = step.next
        rewards.append(step.reward)
    env.close()
    return torch.stack(rewards).mean().item()


def weights(trainer):
    return torch.cat([value.flatten().double() for value in trainer.policy.state_dict().values()])


def skip_steps(env, every=3):
    """Make some steps invalid in turn: the row stands still, and what it reports is rubbish."""
    real_step, calls = env.step, [0]

    def step(action):
        calls[0] += 1
        result = real_step(action)
        idle = ((torch.arange(env.num_rows) + calls[0]) % every == 0) & ~result.done
        result.valid = ~idle
        result.reward = result.reward * result.valid
        return result

    env.step = step
