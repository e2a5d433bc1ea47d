"""A game of one step whose scores are known: the ego gets the number that its peer plays."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

TINY = {
    **{"num_env_steps": 16, "num_processes": 2, "num_steps": 4, "num_mini_batch": 1},
    **{"hidden_dims": [4], "num_epochs": 1, "eval_interval": 0, "threads": 1},
}


class Gift(ParallelEnv):
    metadata = {}
    possible_agents = ["ego", "peer"]

    def __init__(self, scale=1, seen=0.0, ends=True):
        self.scale, self.seen, self.ends = scale, seen, ends

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self._each(np.float32([self.seen])), self._each({})

    def step(self, actions):
        self.agents = [] if self.ends else self.agents
        seen, reward = np.float32([self.seen]), self.scale * int(actions["peer"])
        return tuple(map(self._each, (seen, reward, self.ends, False, {})))

    def _each(self, value):
        return dict.fromkeys(self.possible_agents, value)


def always(number):
    return lambda turn: number


def three(turn):
    return 3
