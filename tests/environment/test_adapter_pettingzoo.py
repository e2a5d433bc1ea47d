import numpy as np
import pytest
import torch
from mpe2 import simple_adversary_v3
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.tictactoe import tictactoe

from environment.common.arrays import child_seed
from environment.common.errors import UserError
from environment.spaces import flatten
from environment.task import Task
from tests.outside_envs import task_of, zoo_name

CLASSIC = "pettingzoo:pettingzoo.classic."


def make(name, rows=2, watch="nothing", **settings):
    task = task_of(name, use_dummy_vec_env=True, **settings)
    return task.make(task.pools.train, rows, watch=watch)


def play(env, count):
    """Take the first legal action."""
    seen, steps = env.observe(), []
    for _ in range(count):
        action = torch.zeros(env.num_rows, env.spec.action.parts, dtype=torch.long)
        steps.append(env.step(action if seen.mask is None else seen.mask.long().argmax(1, True)))
        seen = steps[-1].next
    return steps


def only(peer):
    return {"train": [peer], "eval": [peer]}


@pytest.mark.parametrize("game", ["Leaving", "LeavingInTurns"])
def test_a_peer_that_leaves_acts_no_more(game):
    steps = play(make(zoo_name(game), watch="all", env_kwargs={"leaver": 1}), 8)
    assert [step.peers.acted[0].tolist() for step in steps] == [[1, 1], [1, 1], [0, 1], [0, 1]] * 2
    assert [step.truncated[0] for step in steps] == [0, 0, 0, 1] * 2
    assert [step.reward[0] for step in steps] == [1] * 8
    assert steps[2].peers.obs[0].tolist() == [0, 0, 2, 2, 2]
    assert steps[3].peers.final_obs[0].tolist() == [2, 2, 4, 4, 4]


@pytest.mark.parametrize("game", ["Leaving", "LeavingInTurns"])
@pytest.mark.parametrize("seat", [0, 1, 2])
def test_the_episode_ends_when_the_ego_leaves(game, seat):
    env = make(zoo_name(game), player_id=seat, env_kwargs={"leaver": seat})
    steps = play(env, 4)
    assert env.spec.obs_size == seat + 1
    assert [step.terminated[0] for step in steps] == [0, 1, 0, 1]
    assert [step.final.obs[0, 0] for step in steps] == [1, 2, 1, 2]
    assert [step.next.obs[0, 0] for step in steps] == [1, 0, 1, 0]
    assert [step.reward[0] for step in steps] == [seat + 1] * 4


@pytest.mark.parametrize(("seat", "reward"), [(0, 1), (1, 0)])
def test_the_ego_gets_its_own_reward(seat, reward):
    steps = play(make(zoo_name("SeatZeroPaid"), player_id=seat), 5)
    assert [step.reward[0] for step in steps] == [reward] * 5


@pytest.mark.parametrize(
    ("seat", "rewards", "final", "moves"),
    [(0, [11, 1100], [2, 99], [2, 4]), (1, [111, 1000], [3, 99], [3, 4])],
)
def test_rewards_between_turns_count_once(seat, rewards, final, moves):
    steps = play(make(zoo_name("Turns"), player_id=seat), 4)
    assert [step.reward[0] for step in steps] == rewards * 2
    assert [step.final.obs[0, 0] for step in steps] == final * 2
    assert [step.signals["moves"][0] for step in steps] == moves * 2
    assert steps[1].next.obs[0, 0] == seat and steps[1].final.mask.all()


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize(
    ("name", "module"), [("tictactoe_v3", tictactoe), ("connect_four_v3", connect_four)]
)
def test_board_games_match_the_loop_of_pettingzoo(name, module, seat):
    peers = only("tests.outside_envs:first_legal")
    env, plain = make(CLASSIC + name, 1, player_id=seat, pool_file=peers), module.env()
    rng, results = np.random.default_rng(0), set()
    for _ in range(25):
        plain.reset()
        step = None
        for agent in plain.agent_iter():
            obs, reward, over, _, _ = plain.last()
            legal = np.flatnonzero(obs["action_mask"])
            if agent != plain.possible_agents[seat]:
                plain.step(None if over else legal[0])
                continue
            seen = step.final if step else env.observe()
            assert np.array_equal(seen.obs[0], obs["observation"].ravel())
            assert np.array_equal(seen.obs, flatten(env.spec.observation, obs, 1))
            assert step is None or (step.reward[0], step.terminated[0]) == (reward, over)
            if over:
                results.add(reward)
                break
            assert np.array_equal(seen.mask[0], obs["action_mask"])
            action = rng.choice(legal)
            plain.step(action)
            step = env.step(torch.tensor([[action]]))
    assert {-1, 1} <= results
    assert env.spec.image_shape == obs["observation"].shape


def test_simple_adversary_matches_mpe2():
    name, peer = "pettingzoo:mpe2.simple_adversary_v3", "tests.outside_envs:always"
    env, plain = (
        make(name, 1, player_id=1, pool_file=only(peer)),
        simple_adversary_v3.parallel_env(),
    )
    assert (env.spec.obs_size, env.spec.peer_obs_sizes) == (10, (8, 10))
    plain.reset(seed=child_seed(child_seed(0, 0), 0) % 2**31)
    for _ in range(25):
        obs, rewards, _, cut, _ = plain.step({"adversary_0": 0, "agent_0": 2, "agent_1": 0})
        step = env.step(torch.tensor([[2]]))
        assert np.array_equal(step.final.obs[0], obs["agent_0"])
        assert step.reward.item() == pytest.approx(rewards["agent_0"])
        assert step.truncated.item() == cut["agent_0"]
    assert np.array_equal(step.next.obs[0], plain.reset()[0]["agent_0"])


def test_without_a_file_the_peers_are_uniform_over_legal_moves_and_the_user_is_told():
    assert "at random" in Task(CLASSIC + "tictactoe_v3").notes[0]
    (step,) = play(make(CLASSIC + "tictactoe_v3", 400, watch="actions"), 1)
    counts = step.peers.action.sum(0)
    assert counts[0] == 0 and counts[1:].min() > 30 and counts.sum() == 400


def test_a_board_can_be_filmed():
    name = CLASSIC + "tictactoe_v3"
    task = Task(name, task_of(name, env_kwargs={"screen_height": 90}).settings.for_video())
    env = task.make(task.pools.train, 1)
    empty = env.game.frame(0)
    play(env, 1)
    assert empty.shape == (90, 90, 3) and not np.array_equal(empty, env.game.frame(0))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("pettingzoo:tictactoe", {}, "Did you mean classic/tictactoe_v3"),
        (CLASSIC + "conect_four_v3", {}, "Did you mean classic/connect_four_v3"),
        ("classic/connect_four", {}, "Did you mean classic/connect_four_v3"),
        ("pettingzoo:classic/rps_v1", {}, "Did you mean pettingzoo:classic/rps_v2"),
        ("pettingzoo:tests.outside_envs", {}, "has no callable env"),
        (zoo_name("Spaces"), {}, "not an AECEnv or a ParallelEnv"),
        (zoo_name("Leaving"), {"player_id": 3}, r"must be below 3.*\(a, b, c\)"),
        (zoo_name("Leaving"), {"rule_based_opponents": 2}, "needs a --pool-file"),
    ],
)
def test_mistakes_are_named(name, settings, message):
    with pytest.raises(UserError, match=message):
        task_of(name, **settings)
