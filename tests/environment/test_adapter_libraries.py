"""What holds for every library's environments: names, seeds, copies and explanations."""

import os
import sys
import warnings
from contextlib import closing

import gymnasium
import numpy as np
import pettingzoo
import pytest
import torch
from gymnasium import spaces
from pettingzoo.utils.conversions import parallel_to_aec

from environment import Task, UserError
from environment.common.arrays import child_seed
from environment.names import code_named_by
from evaluation.training import validate
from learning import Trainer, configure
from tests.environment.test_adapter_pettingzoo import only, play
from tests.outside_envs import (
    Constant,
    Leaving,
    SeatZeroPaid,
    Turns,
    box,
    numbers,
    registered,
    task_of,
)

ZOO = f"pettingzoo:{__name__}:"


def make(name, rows=1, peer=None, watch="nothing", **settings):
    pool = {"pool_file": only(f"{__name__}:{peer}")} if peer else {}
    task = task_of(name, **pool, **settings)
    return task.make(task.pools.train, rows, watch=watch)


def column(steps, name):
    return torch.stack([getattr(step, name) for step in steps]).T.tolist()


class Refilling(Turns):
    """Seat i sees 10 × the moves made + i, in one array for all seats and all copies."""

    buffer = numbers(0)

    def observe(self, agent):
        self.buffer[0] = 10 * self.moves + "ab".index(agent)
        return self.buffer


@registered
class RefillingAlone(Constant):
    buffer = numbers(0)

    def look(self):
        self.buffer[0] = self.np_random.random()
        return self.buffer


def vandal(turn):
    action = turn.mask.argmax()
    turn.observation[:], turn.mask[:], turn.info["action_mask"][:] = -1, False, False
    assert turn.info["action_mask"][action]
    return action


@pytest.mark.parametrize("workers", [0, 1])
def test_arrays_that_are_refilled_or_changed_are_nobody_elses(workers):
    with closing(make(ZOO + "Refilling", 2, "vandal", "all", num_workers=workers)) as env:
        steps = play(env, 2)
    assert [step.final.obs[0, 0] for step in steps] == [20, 40]
    assert [step.peers.obs[0, 0] for step in steps] == [11, 31]
    assert steps[1].peers.final_obs[0, 0] == 41
    assert len(make(f"{__name__}:RefillingAlone-v0", 3).observe().obs.unique()) == 3


class Consuming(Leaving):
    def step(self, actions):
        results = super().step(actions)
        actions["c"][:] = 999
        actions.clear()
        return results


def test_an_environment_may_change_the_actions_that_it_is_given():
    env, action = make(ZOO + "Consuming", player_id=2, env_kwargs={"leaver": 2}), torch.zeros(1, 2)
    assert [env.step(action).terminated.item() for _ in range(2)] == [False, True]
    assert not action.any()


class Returning(SeatZeroPaid):
    """Of four steps, `b` ends an episode with the first, and is back for the last two."""

    observation_spaces = dict.fromkeys("ab", box(1))
    action_spaces = dict.fromkeys("ab", spaces.Discrete(2))

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.time += 1
        self.agents = ["a", "b"]
        seen, paid = self.look(), dict.fromkeys(actions, 1)
        left, cut = {"a": False, "b": self.time == 1}, dict.fromkeys("ab", self.time == 4)
        self.agents = [agent for agent in "ab" if not (left[agent] or cut[agent])]
        return seen, paid, left, cut, {"a": {}, "b": {}}


@registered
class ReturningTuple(gymnasium.Env):
    observation_space = spaces.Tuple([box(1)] * 2)
    action_space = spaces.Tuple([spaces.Discrete(2, start=1)] * 2)

    def reset(self, seed=None, options=None):
        self.time = 0
        return (numbers(0),) * 2, {}

    def step(self, actions):
        assert self.action_space.contains(actions)
        self.time += 1
        left = [False, self.time == 1]
        return (numbers(self.time),) * 2, [1, self.time != 2], left, self.time == 4, {}


@pytest.mark.parametrize("name", [ZOO + "Returning", f"{__name__}:ReturningTuple-v0"])
def test_a_seat_that_returns_is_learned_from_in_a_new_episode(name):
    env = task_of(name, multi_agent=2).make_for_training(2, 0, period_episodes=2)
    steps = play(env, 8)
    assert column(steps, "valid") == column(steps, "reward") == [[1] * 8, [1, 0, 1, 1] * 2]
    assert column(steps, "done") == [[0, 0, 0, 1] * 2, [1, 0, 0, 1] * 2]
    assert column(steps, "period_end") == [[0] * 7 + [1], [0, 0, 0, 1] * 2]


class Respawning(Turns):
    """Move 1 ends an episode of `b`, who is back at once and makes move 2."""

    def step(self, action):
        if self.moves == 2 and self.terminations["b"]:
            assert action is None
            self.terminations["b"] = False
            self._cumulative_rewards["b"] = 0
            return
        super().step(action)
        if self.moves == 2:
            self.agent_selection, self.terminations["b"] = "b", True
            self.infos["b"]["action_mask"] = np.arange(4) == 2


def test_a_seat_may_return_at_once_in_a_game_of_turns():
    steps = play(task_of(ZOO + "Respawning", multi_agent=2).make_for_training(2, 0), 5)
    assert column(steps, "valid") == [[1, 0, 0, 0, 0], [0, 1, 0, 1, 1]]
    assert column(steps, "done") == [[0, 0, 0, 0, 1], [0, 1, 0, 0, 1]]


def test_hanabi_takes_its_seeds():
    env = make("classic/hanabi_v5", 6)
    assert max(child_seed(child_seed(0, 0), row) for row in range(6)) >= 2**31
    assert len(env.observe().obs.unique(dim=0)) == 6
    assert any(step.done.any() for step in play(env, 45))


FORAGING, WAREHOUSE = "lbforaging:Foraging-5x5-2p-1f-v3", "rware:rware-tiny-2ag-v2"


def last_action(turn):
    return turn.action_space.n - 1


@pytest.mark.parametrize("name", [FORAGING, WAREHOUSE])
def test_a_tuple_of_agents_is_played_as_gymnasium_plays_it(name):
    env = make(name, peer="last_action", player_id=1)
    plain, rng = gymnasium.make(name, disable_env_checker=True), np.random.default_rng(0)
    plain.reset(seed=child_seed(child_seed(0, 0), 0) % 2**31)
    for action in rng.integers(5, size=60).tolist():
        obs, rewards, over, _, _ = plain.step((plain.action_space[0].n - 1, action))
        step = env.step(torch.tensor([[action]]))
        assert np.array_equal(step.final.obs[0], obs[1])
        assert (step.reward.item(), step.terminated.item()) == (pytest.approx(rewards[1]), over)
        if over:
            plain.reset()


def test_a_tuple_of_agents_trains_by_self_play_and_is_scored():
    flags = {"num_processes": 2, "num_steps": 8, "validation_repeats": 2, "threads": 1}
    config = configure(f"{__name__}:ReturningTuple-v0", algo="ppo", multi_agent=2, **flags)
    with closing(Trainer(config)) as trainer:
        trainer.update()
        assert validate(trainer.trained(), trainer.task) == {"return": 4}


pettingzoo.register("parallel", "tests/Paid-v0", SeatZeroPaid)


@pytest.mark.parametrize(
    ("name", "seats", "code"),
    [
        ("classic/connect_four_v3", 2, []),
        ("pettingzoo:classic/connect_four-v3", 2, []),
        ("pettingzoo:pettingzoo.classic.rps_v2", 2, []),
        ("mpe/simple_adversary_v3", 3, []),
        (f"{__name__}:tests/Paid-v0", 2, [__name__]),
        (f"{ZOO}tests/Paid_v0", 2, [__name__]),
    ],
)
def test_registered_ids_need_no_deprecated_module(monkeypatch, name, seats, code):
    for module in ("connect_four_v3", "rps_v2"):
        monkeypatch.setitem(sys.modules, f"pettingzoo.classic.{module}", None)
    assert len(Task(name).seats) == seats and code_named_by(name, {}) == code


class Informing(SeatZeroPaid):
    def step(self, actions):
        *results, _ = super().step(actions)
        return *results, {a: {"to": a, "time": self.time, "hook": lambda: 0} for a in "ab"}

    def state(self):
        return numbers(self.time + 1)


def InformingInTurns():
    return parallel_to_aec(Informing())


def insider(turn):
    time = turn.observation[0]
    assert turn.info == ({"to": "b", "time": time} if time else {})
    return turn.state()[0]


@pytest.mark.parametrize(("name", "workers"), [("Informing", 1), ("InformingInTurns", 0)])
def test_a_scripted_peer_sees_its_info_and_the_state(name, workers):
    with closing(make(ZOO + name, 2, "insider", "actions", num_workers=workers)) as env:
        assert [step.peers.action[1].argmax() for step in play(env, 4)] == [1, 2, 3, 4]


def card_reader(turn):
    return int(turn.info == {} and turn.state()["cards"][0] == 0)


def test_a_scripted_peer_sees_the_state_of_a_built_in_game():
    env = make("KuhnPoker", 12, "card_reader", "actions")
    has_jack = env.game.cards[:, 0] == 0
    assert play(env, 1)[0].peers.action.argmax(1).tolist() == has_jack.tolist()
    assert 0 < has_jack.sum() < 12


def sampler(turn):
    return turn.action_space.sample()


def test_a_scripted_peers_space_samples_from_its_own_seed():
    def moves():
        steps = play(make("KuhnPoker", 16, "sampler", "actions"), 1)
        return steps[0].peers.action.argmax(1).tolist()

    assert moves() == moves() != [0] * 16


def quitter(turn):
    sys.exit()


def deserter(turn):
    os._exit(0)


@pytest.mark.parametrize(
    ("peer", "message"),
    [
        ("quitter", r"quitter in environment 0 tried to end the program with exit\((None|0)\)"),
        ("deserter", r"tried to end the program with exit\(0\) .* in deserter"),
        ("insider", r"Environment 0: it has no state\(\)"),
    ],
)
def test_a_scripted_peer_that_cannot_go_on_is_named(peer, message):
    real_exit = os._exit
    with pytest.raises(UserError, match=message):
        play(make(ZOO + "SeatZeroPaid", peer=peer), 1)
    assert os._exit is real_exit


class Gymnastic(SeatZeroPaid):
    """It has what Gymnasium's environments may have."""

    dt, level = 0.5, 1.0

    def set_level(self, level):
        self.level = level

    def action_masks(self, agent):
        return np.arange(self.action_space(agent).n) == 1

    def pay(self, agent, action):
        return np.array([self.level * action])


def GymnasticInTurns():
    return parallel_to_aec(Gymnastic())


@pytest.mark.parametrize(("name", "limit"), [("Gymnastic", 2), ("GymnasticInTurns", 4)])
def test_pettingzoo_takes_what_gymnasium_takes(name, limit):
    env = make(ZOO + name, env_kwargs={"max_episode_steps": limit})
    assert (env.spec.step_seconds, env.spec.has_levels) == (0.5, True)
    env.set_level(0.25)
    steps = play(env, 4)
    assert column(steps, "reward") == [[0.25] * 4]
    assert column(steps, "truncated") == [[0, 1, 0, 1]]
    assert [step.final.obs[0, 0] for step in steps] == [1, 2, 1, 2]


def returning(value):
    return lambda self, *_, **__: value


def without_agents(self, seed=None, options=None):
    return {}, {}


def never_retiring(self, action):
    self.terminations["b"], self.agent_selection = True, "b"


OBS = numbers(0)
FAULTS = [
    (Constant, "reset", returning(OBS), r"reset\(\) must return \(observation, info\)"),
    (Constant, "reset", lambda self: (OBS, {}), r"reset\(\) must take seed"),
    (Constant, "step", returning((OBS, 0, False, {})), r"step\(\) must return \(observation, "),
    (Constant, "step", returning((OBS, None, False, False, {})), "reward must be a single"),
    (Constant, "step", returning((OBS, 0, False, False, None)), "info must be a dict, not None"),
    (Constant, "action_space", 2, "must come from gymnasium.spaces"),
    (ReturningTuple, "step", returning(((OBS,) * 2, [0, 0], [0], 0, {})), "1 entries, but it has"),
    (SeatZeroPaid, "possible_agents", None, "must set possible_agents"),
    (SeatZeroPaid, "action_spaces", {}, r"needs a method action_space\(agent\)"),
    (SeatZeroPaid, "reset", returning({"a": OBS, "b": OBS}), r"return \(observations, infos\)"),
    (SeatZeroPaid, "reset", lambda self: None, r"reset\(\) must take seed"),
    (SeatZeroPaid, "reset", without_agents, r"reset\(\) must set agents"),
    (SeatZeroPaid, "step", returning(({},) * 4), r"step\(\) must return .* not a tuple of 4"),
    (SeatZeroPaid, "step", returning(({}, 1, {}, {}, {})), "rewards, which are by agent, must"),
    (SeatZeroPaid, "step", returning(({}, {0: 1}, {}, {}, {})), "agent 0, which is not in its"),
    (SeatZeroPaid, "pay", returning([1, 2]), "reward must be a single value"),
    (Turns, "hand_over", returning(None), "must set agent_selection, terminations, infos"),
    (Turns, "step", never_retiring, r"step\(None\) must remove b"),
]


def Faulty(number, **_):
    base, name, value, _ = FAULTS[number]
    return type("Faulty", (base,), {name: value})()


gymnasium.register("Faulty-v0", Faulty, max_episode_steps=9)


@pytest.mark.parametrize("number", range(len(FAULTS)))
def test_a_broken_api_is_explained(number):
    base, _, _, message = FAULTS[number]
    name = "Faulty-v0" if issubclass(base, gymnasium.Env) else ZOO + "Faulty"
    with warnings.catch_warnings(action="ignore"), pytest.raises(UserError, match=message):
        play(make(name, env_kwargs={"number": number}), 1)
