import dataclasses

import numpy as np
import pytest
import torch
from gymnasium import spaces

from environment import GAMES, Game, Outcome, Peer, PeerSet, PeerSpec, Pools, Seat, UserError
from tests.environment.tasks import CARD_GAMES, GAME_NAMES, play_randomly, task

ZEROS = torch.zeros(3, 1, dtype=torch.long)


class Constant(Peer):
    def act(self, rows):
        return np.array([self.variants[variant]["action"] for variant in self.variant[rows]])


class Listener(Peer):
    """Plays 2 until it has been paid, and 0 from then until the period ends."""

    learns_from_play = True

    def __init__(self, game, *rest):
        super().__init__(game, *rest)
        self.paid = np.zeros(game.num_envs)

    def act(self, rows):
        return np.where(self.paid[rows] > 0, 0, 2)

    def observe(self, rows, reward, done):
        self.paid[rows] += reward

    def meet(self, rows, variant):
        self.paid[rows] = 0


POOL = [PeerSet((PeerSpec(Constant, {"action": n}, f"plays {n}"),)) for n in range(3)]


class Clock(Game):
    """Row r lasts r + 2 moves. A seat sees the time plus 100 × its number. Only seat 0 is paid:
    1, plus 10 × the action of seat 1."""

    seats = tuple(Seat(name, spaces.Box(0, 999, (1,)), spaces.Discrete(3)) for name in "ab")

    def __init__(self, settings, num_envs, seed):
        super().__init__(settings, num_envs, seed)
        self.time = np.zeros(num_envs)

    def pools(self):
        return Pools(POOL, POOL, POOL)

    def reset(self, rows):
        self.time[rows] = 0

    def observe(self, rows, seat):
        return (self.time[rows, None] + 100 * seat).astype(np.float32)

    def step(self, rows, actions):
        self.time[rows] += 1
        reward = np.stack([1.0 + 10 * actions[1], np.zeros(len(rows))], 1)
        is_over = self.time[rows] == rows + 2
        return Outcome(reward, is_over & (rows == 0), is_over, {"moves": np.ones(len(rows))})


class PeerFirst(Clock):
    """Seat 1 makes the even moves, and seat 0 the odd ones."""

    def to_move(self, rows):
        return self.time[rows, None] % 2 == [1, 0]


@pytest.fixture
def make(monkeypatch):
    def make(game=Clock, pool=POOL, player_id=0, **options):
        monkeypatch.setitem(GAMES._parts, "Toy", game)
        return task("Toy", player_id=player_id).make(pool, 3, **options)

    return make


def test_an_ending_shows_the_final_observation_and_then_the_reset_one(make):
    env = make()
    first, second, third = play_randomly(env, 3)
    assert first.final.obs.tolist() == first.next.obs.tolist() == [[1], [1], [1]]
    assert second.final.obs.tolist() == [[2], [2], [2]]
    assert second.next.obs.tolist() == [[0], [2], [2]]
    assert (second.terminated.tolist(), second.truncated.tolist()) == ([1, 0, 0], [0, 0, 0])
    assert (third.terminated.tolist(), third.truncated.tolist()) == ([0, 0, 0], [0, 1, 0])
    assert env.observe().obs.tolist() == third.next.obs.tolist() == [[1], [0], [3]]


def test_a_period_ends_with_its_last_episode(make):
    ends = torch.stack([step.period_end for step in play_randomly(make(period_episodes=2), 12)])
    assert [(column.nonzero()[:, 0] + 1).tolist() for column in ends.T] == [
        [4, 8, 12],
        [6, 12],
        [8],
    ]


@pytest.mark.parametrize(("seat", "obs", "reward"), [(0, 1, [1, 11, 21]), (1, 101, [0, 0, 0])])
def test_the_ego_gets_its_own_seats_observation_and_reward(make, seat, obs, reward):
    step = make(player_id=seat).step(ZEROS)
    assert step.next.obs.tolist() == [[obs]] * 3
    assert step.reward.tolist() == reward


def test_a_matchmaker_changes_the_peer_between_episodes(make):
    def next_peer_after_one_episode(rows, peer_id, episode):
        return np.where(episode == 1, (peer_id + 1) % 3, peer_id)

    steps = play_randomly(make(period_episodes=2, matchmaker=next_peer_after_one_episode), 8)
    assert [step.reward[0] for step in steps] == [1, 1, 11, 11, 11, 11, 21, 21]
    assert [step.final.peer_id[0] for step in steps] == [0, 0, 1, 1, 1, 1, 2, 2]
    assert [step.next.labels[0, 0] for step in steps] == [0, 1, 1, 1, 1, 2, 2, 2]


def test_peers_of_two_classes_share_a_seat_and_learn_from_their_own_reward(make):
    pool = [PeerSet((PeerSpec(Listener, {}, "listens"),)), POOL[1]]
    steps = play_randomly(make(pool=pool, player_id=1, watch="actions"), 4)
    played = torch.stack([step.peers.action.argmax(1) for step in steps])
    assert played.T.tolist() == [[2, 0, 2, 0], [1, 1, 1, 1], [2, 0, 0, 0]]


def test_the_watch_shows_what_peers_saw_and_did(make):
    assert make().step(ZEROS).peers is None
    assert make(watch="actions").step(ZEROS).peers.obs.shape == (3, 0)
    peers = play_randomly(make(watch="all"), 2)[1].peers
    assert peers.obs.tolist() == [[101]] * 3
    assert peers.action.tolist() == np.eye(3).tolist()
    assert peers.acted.all()
    assert peers.final_obs.tolist() == [[102], [0], [0]]


def test_in_turns_a_step_totals_the_moves_up_to_the_egos_next(make):
    env = make(PeerFirst, watch="all")
    assert env.observe().obs.tolist() == [[1]] * 3
    step = env.step(ZEROS)
    # The peer's opening move, the ego's move, and the peer's answer where the game went on.
    assert step.reward.tolist() == [1 + 1, 11 + 1 + 11, 21 + 1 + 21]
    assert step.signals["moves"].tolist() == [1, 2, 2]
    assert step.final.obs.tolist() == [[2], [3], [3]]
    assert step.next.obs.tolist() == [[1], [1], [3]]
    assert step.peers.acted.tolist() == [[False], [True], [True]]
    assert step.peers.obs.tolist() == [[0], [102], [102]]


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("field", ["observation", "reward"])
def test_a_value_that_is_not_finite_names_its_field_and_environment(make, field, value):
    class Broken(Clock):
        def step(self, rows, actions):
            outcome = super().step(rows, actions)
            (self.time if field == "observation" else outcome.reward)[2] = value
            return outcome

    with pytest.raises(UserError, match=f"Environment 2 returned {value} in its {field}"):
        make(Broken).step(ZEROS)


def test_only_a_mask_that_is_acted_on_needs_a_legal_action(make):
    class Masked(Clock):
        def action_mask(self, rows, seat):
            return np.arange(3) >= np.where(rows == 0, 2, 1)[:, None] * self.time[rows, None]

    env = make(Masked)
    second = play_randomly(env, 2)[1]
    assert second.final.mask.tolist() == [[0, 0, 0], [0, 0, 1], [0, 0, 1]]
    assert second.next.mask[0].all()
    with pytest.raises(UserError, match="mask of environment 2 has no legal action"):
        env.step(ZEROS)


def test_a_game_that_keeps_no_arrays_saves_nothing(make):
    assert make().state_dict() is None


@pytest.mark.parametrize("name", GAME_NAMES + CARD_GAMES)
def test_a_saved_state_resumes_exactly(name):
    game = task(name, **{"shuffle_agents": True} if name == "MPE" else {})

    def rotate(rows, peer_id, episode):
        return (peer_id + (episode == 0)) % len(game.pools.train)

    original, resumed = (
        game.make(game.pools.train, 16, seed, period_episodes=2, watch="all", matchmaker=rotate)
        for seed in (1, 2)
    )
    play_randomly(original, 133)
    saved = original.state_dict()
    expected = [original.observe(), *play_randomly(original, 120)]
    resumed.load_state_dict(saved)
    actual = [resumed.observe(), *play_randomly(resumed, 120)]
    for one, other in zip(actual, expected):
        np.testing.assert_equal(plain(dataclasses.asdict(one)), plain(dataclasses.asdict(other)))


def plain(value):
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return None if value is None else value.numpy().tobytes()
