"""A belt that carries a parcel to a goal, in steps of 0.1 s: through Gymnasium, and as a game
that can repeat a start. The action 0 means 1 m/s, and ±1 means 1.5 or 0.5 m/s."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

from environment import GAMES, Game, Outcome, Pools, Seat
from environment.time_aware import Bounds
from learning import Trained, configure
from learning.checkpoints.trained import new_policy

BELT = f"{__name__}:Belt-v0"
OBSERVATIONS, ACTIONS = spaces.Box(-9, 9, (1,)), spaces.Box(-1, 1, (1,))
LIMIT, NEVER = 30, 5.0
TABLE = Bounds(seconds=(0.3,), peaks=(1.0,), entries=(0,), first_obs=((0.25,),))


class BeltEnv(gymnasium.Env):
    observation_space, action_space, dt = OBSERVATIONS, ACTIONS, 0.1

    def __init__(
        self, goals=(0.25,), gear=1.0, key="instability", success_key="is_success", pause_below=0
    ):
        self.goals, self.gear, self.key, self.success_key = goals, gear, key, success_key
        self.pause_below = pause_below

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.choice(self.goals)
        return np.float32([self.left]), {}

    def step(self, action):
        speed = self.gear * (1 + action[0] / 2)
        self.left -= speed * self.dt
        info = {self.success_key: self.left <= 0, self.key: speed}
        if self.pause_below and self.left < self.pause_below:
            info |= {"clocks_paused": True, "kept_reward": 5}
        return np.float32([self.left]), -1.0, self.left <= 0, False, info


gymnasium.register("Belt-v0", BeltEnv, max_episode_steps=LIMIT, disable_env_checker=True)


@GAMES.register("Belts")
class Belts(Game):
    """Resets deal the goals 0.25, 0.45 and one out of reach in turn. Every second time that a row
    restarts, its belt runs twice as fast."""

    seats = (Seat("belt", OBSERVATIONS, ACTIONS),)
    horizon, step_seconds, signals = 8, 0.1, ("success", "instability")

    def __init__(self, settings, num_envs, seed):
        super().__init__(settings, num_envs, seed)
        self.goal, self.left, self.time, self.restarts = np.zeros((4, num_envs))
        self.dealt = np.arange(num_envs)

    def pools(self):
        return Pools()

    def reset(self, rows):
        self.goal[rows] = self.left[rows] = np.array([0.25, 0.45, NEVER])[self.dealt[rows] % 3]
        self.time[rows] = 0
        self.dealt[rows] += 1

    def starts(self, rows):
        return self.goal[rows, None]

    def restart(self, rows, starts):
        self.goal[rows] = self.left[rows] = starts[:, 0]
        self.time[rows] = 0
        self.restarts[rows] += 1

    def observe(self, rows, seat):
        return np.float32(self.left[rows, None])

    def step(self, rows, actions):
        speed = (1 + actions[0][:, 0] / 2) * (1 + self.restarts[rows] % 2)
        self.left[rows] -= speed * self.step_seconds
        self.time[rows] += 1
        won = self.left[rows] <= 0
        signals = {"success": won, "instability": speed}
        return Outcome(-np.ones((len(rows), 1)), won, self.time[rows] >= self.horizon, signals)


def config_of(name=BELT, **flags):
    if name == BELT:
        flags = {"use_dummy_vec_env": True} | flags
    return configure(name, algo="ppo", joint_training=True, **flags)


def env_of(name=BELT, rows=1, seed=0, **flags):
    task = config_of(name, **flags).task()
    return task.make(task.pools.train, rows, seed)


def steady_agent(name=BELT, action=0.0, **flags):
    """Its mean action is always `action`."""
    config = config_of(name, **flags)
    policy = new_policy(config, config.task().spec).requires_grad_(False)
    head = policy.actor.heads["action"]
    head.weight.zero_()
    head.bias.fill_(action)
    return Trained(policy, None, [], 0)


def steps_of(env, count, action=0.0):
    return [
        env.step(torch.full((env.num_rows, env.spec.action.parts), action)) for _ in range(count)
    ]
