import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces

from environment.adapters import PEER_KINDS, RandomPeer
from environment.adapters.peers import random_actions
from environment.common.errors import NoEffect, UserError
from environment.names import code_named_by, find_game
from environment.pools.pool_files import PoolFile
from environment.spaces import ActionSpec
from environment.task import Task
from tests.outside_envs import task_of, zoo_name

RPS = "pettingzoo:pettingzoo.classic.rps_v2"
EXAMPLE = Path(__file__).parents[2] / "examples/rock_paper_scissors/pool.yaml"
POOL = """\
train:
  - random
  - tests.outside_envs:always
  - {scripted: "tests.outside_envs:always", kwargs: {action: 2}, name: snip, kind: fixed}
eval:
  - scripted: tests.outside_envs:always
    kwargs: {action: 1}
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="pool.yaml"):
        (tmp_path / name).write_text(text, newline="")
        return str(tmp_path / name)

    return write


def scripted(player, **kwargs):
    peer = {"scripted": f"tests.outside_envs:{player}", "kwargs": kwargs}
    return {"train": [peer], "eval": ["random"]}


def peer_moves(env, steps):
    """[rows][steps], against an ego that always takes its first action."""
    action = torch.zeros(env.num_rows, 1, dtype=torch.long)
    return torch.stack([env.step(action).peers.action.argmax(1) for _ in range(steps)], 1).tolist()


def test_each_row_meets_its_listed_peer(write):
    task = task_of(RPS, pool_file=write(POOL))
    assert task.spec.label_names == (("random", "always", "snip"),)
    moves = peer_moves(task.make(task.pools.train, 3, watch="actions"), 20)
    assert [set(row) for row in moves] == [{0, 1, 2}, {0}, {2}]
    assert peer_moves(task.make(task.pools.eval, 1, watch="actions"), 2) == [[1, 1]]
    assert task.pools.validation == task.pools.train
    assert len(task.notes) == 1 and "no validation peers" in task.notes[0]


def test_a_run_does_not_depend_on_the_file(write):
    path = write(POOL)
    task = task_of(RPS, pool_file=path)
    stored = json.loads(task.settings.model_dump_json())
    Path(path).unlink()
    assert task_of(RPS, **stored).pools == task.pools


def test_a_file_from_windows_reads_the_same(write):
    windows = write("\ufeff" + POOL.replace("\n", "\r\n"), "windows.yaml")
    assert PoolFile.load(windows) == PoolFile.load(write(POOL))


def test_one_peer_fills_every_seat_and_a_list_names_each(write):
    text = "train: [random, [tests.outside_envs:always, random]]\neval: [random]"
    task = task_of(zoo_name("Leaving"), pool_file=write(text))
    assert [each.name for each in task.pools.train] == ["random; random", "always; random"]
    assert "also trained against: random; random" in task.notes[1]


@pytest.mark.parametrize(
    ("over", "moves"), [("episode", [1, 2, 1, 2, 1, 2]), ("period", [1, 2, 0, 1, 1, 2])]
)
def test_notes_last_an_episode_or_a_period(over, moves):
    task = task_of(RPS, pool_file=scripted("count_turns", over=over), env_kwargs={"max_cycles": 2})
    env = task.make(task.pools.train, 2, period_episodes=2, watch="actions")
    assert peer_moves(env, 6) == [moves, moves]


def test_scripted_peers_play_a_built_in_game_and_resume():
    task = task_of("Overcooked", pool_file=scripted("wander"), rule_based_opponents=1)
    env, same, other = (task.make(task.pools.train, 2, seed, watch="actions") for seed in (0, 0, 1))
    opening = peer_moves(env, 10)
    assert opening == peer_moves(same, 10) and opening[0] != opening[1]
    other.load_state_dict(env.state_dict())
    assert peer_moves(other, 50) == peer_moves(env, 50)


def circle(turn):
    """Moves left, right, down and up in turn, for as long as its notes last."""
    costs = turn.period.setdefault("costs", [np.inf, -np.inf, np.float32("nan")])
    costs.append(0.0)
    return 1 + len(costs) % 4


def test_notes_with_infinite_numbers_survive_a_resume():
    pool = {"train": [f"{__name__}:circle"], "eval": ["random"]}
    task = task_of("Overcooked", pool_file=pool)
    env, resumed = (task.make(task.pools.train, 1, watch="actions") for _ in range(2))
    peer_moves(env, 2)
    resumed.load_state_dict(env.state_dict())
    assert peer_moves(resumed, 4) == peer_moves(env, 4) == [[3, 4, 1, 2]]


def test_checkpoints_lie_beside_the_file_and_share_one_batched_peer(write, tmp_path, monkeypatch):
    built = []

    class Network(RandomPeer):
        def __init__(self, game, seat, variants, seed):
            super().__init__(game, seat, variants, seed)
            built.append(variants)

    monkeypatch.setitem(PEER_KINDS._parts, "checkpoint", Network)
    paths = [write("", "a.pt"), write("", "b.pt")]
    pool = write("train:\n- checkpoint: a.pt\n- checkpoint: ./b.pt\neval: [random]")
    task = task_of(RPS, pool_file=pool)
    task.make(task.pools.train, 4)
    assert built == [[{"path": path} for path in paths]]
    assert task.pools.train[0].name == "a.pt"


def test_stored_settings_name_their_code_without_running_it(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    write("def play(turn):\n    return 0\n", "local_players.py")
    path = write("train: [random]\nvalidation: [local_players:play]\neval: [random]")
    settings = find_game(RPS).Settings.read({"pool_file": path})
    for stored in (settings.model_dump(mode="json") | {"lr": 1}, {"pool-file": path}):
        assert code_named_by(RPS, stored) == ["local_players"]
    find_game("local_players:Thing-v0"), find_game("pettingzoo:local_players")
    assert "local_players" not in sys.modules
    Task(RPS, settings)
    assert sys.modules.pop("local_players").__file__ == str(tmp_path / "local_players.py")


@pytest.mark.parametrize(
    ("name", "modules"),
    [
        ("Overcooked", []),
        ("CartPole-v1", []),
        ("gymnasium.envs:CartPole-v1", []),
        ("my.envs:Thing-v0", ["my.envs"]),
        (RPS, []),
        ("pettingzoo:mpe2.simple_v3", []),
        ("pettingzoo:mpe2_fork.simple_v3", ["mpe2_fork.simple_v3"]),
        ("pettingzoo:mine:make", ["mine"]),
        ("pettingzoo:gymnasium.envs:make", ["gymnasium.envs"]),
    ],
)
def test_code_in_an_environment_name(name, modules):
    assert code_named_by(name, {"pool_file": None}) == modules


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ("[randon]", "Did you mean random"),
        ("[]", "train: .*at least 1"),
        ("[3]", "a peer is `random`"),
        ("[{name: x}]", "exactly one of"),
        ("[{chekpoint: a.pt}]", "Did you mean checkpoint"),
        ("[{checkpoint: a.pt}]", "a.pt does not exist"),
        ("[{random: true, kwargs: {a: 1}}]", "only a scripted peer"),
        ("[[random, random]]", "must fill 1 seats"),
        ("[nowhere:play]", "no module nowhere"),
        ("[tests.outside_envs:allways]", "Did you mean always"),
        ("[tests.outside_envs:count_turns]", "missing a required argument: 'over'"),
        ("[{scripted: 'tests.outside_envs:always', name: random}]", "two different peers"),
        ("[random]\nvalidaton: [random]", "Did you mean validation"),
        ("[random]\ntrain: [random]", "line 2"),
    ],
)
def test_mistakes_in_the_file_are_named(write, train, message):
    with pytest.raises(UserError, match=message):
        task_of(RPS, pool_file=write(f"train: {train}\neval: [random]"))


@pytest.mark.parametrize("name", [RPS, "Overcooked"])
def test_rule_based_opponents_counts_the_scripted_training_sets(write, name):
    assert task_of(name, pool_file=write(POOL), rule_based_opponents=2).spec.pool_size == 3
    with pytest.raises(UserError, match="--rule-based-opponents must be 2"):
        task_of(name, pool_file=write(POOL), rule_based_opponents=3)


@pytest.mark.parametrize("name", ["CartPole-v1", "Crane", "LeggedForward"])
def test_a_game_of_one_seat_refuses_a_file(name):
    with pytest.raises(UserError, match="no seats for peers"):
        task_of(name, pool_file={"train": ["nowhere:play"], "eval": ["random"]})


def test_kinds_are_refused_where_the_training_peers_have_none():
    with pytest.raises(NoEffect, match="have no kinds"):
        task_of("Overcooked", pool_file=scripted("wander"), peer_labels="kind")


def test_a_file_leaves_no_pool_to_draw(write):
    with pytest.raises(UserError, match="--train-pool-size has no effect with --pool-file"):
        task_of("Overcooked", pool_file=write(POOL), train_pool_size=4)


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (scripted("always", action=4), r"its action 4 is not in Discrete\(4\)"),
        (scripted("always", action=1.5), "is not in"),
        (scripted("always", action=None), "is not in"),
        (scripted("always", action=0), "its action 0 is masked"),
        (scripted("broken"), "outside_envs:broken in environment 0 raised ZeroDivisionError"),
    ],
)
def test_a_faulty_player_is_named(pool, message):
    task = task_of(zoo_name("Turns"), pool_file=pool)
    with pytest.raises(UserError, match=message):
        peer_moves(task.make(task.pools.train, 1, watch="actions"), 1)


def test_random_actions_obey_the_mask_of_each_choice():
    spec = ActionSpec.of(spaces.MultiDiscrete([3, 4], start=[0, 10]))
    mask = np.tile(np.array([0, 1, 1, 1, 0, 0, 1], bool), (2, 1))
    draws = np.array([[0, 0.49], [0.999, 0.5]])
    assert random_actions(spec, draws, mask).tolist() == [[1, 10], [2, 13]]


def test_the_example_has_distinct_pools_of_players_that_do_as_they_say():
    task = task_of(RPS, pool_file=str(EXAMPLE))
    pools = task.pools
    assert len({each.name for each in (*pools.train, *pools.validation, *pools.eval)}) == 24
    assert task.notes == []
    moves = np.array(peer_moves(task.make(pools.train, 8, watch="actions"), 150))
    for row in range(6):
        assert np.mean(moves[row] == row % 3) > 0.75
    for row, stride in ((6, 1), (7, 2)):
        assert np.mean(np.diff(moves[row]) % 3 == stride) > 0.75
