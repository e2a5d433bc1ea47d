"""Self-play, and the drawing of peers from a pool."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo.utils.conversions import parallel_to_aec

from environment import GAMES, EnvSpec, Game, Outcome, Pools, Seat, UserError
from environment.adapters.peers import RandomPeer
from environment.overcooked.state import food_bits
from environment.pools.peers import PeerSet, PeerSpec
from evaluation import OnlineSettings, online_test
from learning import Run, Trained, Trainer, configure, load_agent
from learning.settings import ModeSettings
from tests.learning.test_grid import through_a_file
from tests.outside_envs import Leaving, task_of
from tests.tiny_games import LATENT, trained_for, trainer_for, weights

SEPARATE = {"multi_agent": 2, "separate_model": True}
POPULATION = {"multi_agent": 2, "num_policies": 3}


@GAMES.register("Signal")
class Signal(Game):
    """A speaker who sees one of two secrets says one of three words. Then a listener guesses."""

    horizon, signals = 1, ("success",)

    def __init__(self, settings, num_envs, seed):
        super().__init__(settings, num_envs, seed)
        two, three = spaces.Discrete(2), spaces.Discrete(3)
        self.seats = (Seat("speaker", two, three), Seat("listener", three, two))
        self.random = np.random.default_rng(seed)
        self.secret, self.word, self.turn = np.zeros((3, num_envs), np.int64)

    def pools(self):
        return Pools(*[[PeerSet((PeerSpec(RandomPeer, {}, "random"),))]] * 3)

    def reset(self, rows):
        self.secret[rows], self.turn[rows] = self.random.integers(2, size=len(rows)), 0

    def observe(self, rows, seat):
        return np.eye(2 + seat, dtype=np.float32)[(self.secret, self.word)[seat][rows]]

    def to_move(self, rows):
        return np.eye(2, dtype=bool)[self.turn[rows]]

    def step(self, rows, actions):
        assert actions[1].max() < 2
        over = self.turn[rows] == 1
        right = over & (actions[1] == self.secret[rows])
        self.word[rows], self.turn[rows] = np.where(over, self.word[rows], actions[0]), 1
        return Outcome(np.stack([right] * 2, 1), over, over & False, {"success": right})


@pytest.fixture(scope="module")
def talkers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signal") / "run"
    flags = {"lr": 0.01, "hidden_dims": [8], "num_steps": 16, "num_env_steps": 8000, "threads": 1}
    with Run.start(configure("Signal", algo="ppo", **SEPARATE, **flags), folder) as run:
        run.train()
    return folder


def success(trained, pool, task=None):
    settings = OnlineSettings(pool=pool, repeats=200, references=False)
    return online_test(trained, settings, task, intervals=False).scores["success"].overall.mean


def test_seats_that_take_turns_and_differ_agree_on_a_language(talkers):
    assert success(Trained.load(talkers), "train") > 0.95
    assert success(Trained.load(talkers), "eval") == pytest.approx(0.5, abs=0.12)
    speaker, listener = load_agent(talkers), load_agent(talkers, seat=1)
    words = [speaker.act(secret, deterministic=True) for secret in (0, 1)]
    assert [listener.act(word, deterministic=True) for word in words] == [0, 1]


def test_a_self_play_checkpoint_takes_the_seat_that_a_pool_gives_it(talkers):
    peers = [{"checkpoint": str(talkers)}]
    for seat in (0, 1):
        task = task_of("Signal", player_id=seat, pool_file={"train": peers, "eval": peers})
        assert success(Trained.load(talkers, seat), "eval", task) > 0.95


def test_a_step_of_the_game_counts_once_and_each_seat_gets_its_own_reward():
    trainer = trainer_for("KuhnPoker", multi_agent=2)
    rollout = trainer.collector.collect()
    assert rollout.shape == (9, 12) and trainer.rollout_size == 54
    by_seat = {name: rollout[name].view(9, 6, 2) for name in ("reward", "valid", "done")}
    assert by_seat["reward"].sum(2).eq(0).all() and by_seat["reward"].ne(0).any()
    assert by_seat["valid"].sum(2).eq(1).all()
    assert torch.equal(by_seat["done"][..., 0], by_seat["done"][..., 1])
    assert trainer.policy.actor.num_policies == 1


@pytest.mark.parametrize("separate_model", [False, True])
def test_each_episode_draws_every_seats_policy_uniformly(separate_model):
    flags = POPULATION | {"separate_model": separate_model, "num_processes": 50, "num_steps": 100}
    trainer = trainer_for("KuhnPoker", **flags)
    rollout, spec = trainer.collector.collect(), trainer.policy.spec
    assert (spec.pool_size, spec.num_policies) == (1, 6 if separate_model else 3)
    policy, done = rollout["policy_id"].view(100, 50, 2), rollout["done"].view(100, 50, 2)[:-1]
    assert torch.equal(policy[1:][~done], policy[:-1][~done])
    first, second = policy[1:][done.all(2)].T
    pairs = (3 * first + second - 3 * separate_model).bincount() / len(first)
    assert pairs.tolist() == pytest.approx([1 / 9] * 9, abs=0.03)


def test_a_step_that_ends_an_episode_bootstraps_from_the_policy_that_played_it():
    task = task_of("Signal", **POPULATION | SEPARATE)
    env = task.make_for_training(2, 0, matchmaker=lambda _, last, __: np.add(last, [1, 2]) % 3)
    steps = [env.step(torch.zeros(2, 1, dtype=torch.long)) for _ in range(4)]
    assert [step.final.policy_id.tolist() for step in steps] == [[1, 5], [1, 5], [2, 4], [2, 4]]
    assert [step.next.policy_id.tolist() for step in steps] == [[1, 5], [2, 4], [2, 4], [0, 3]]
    for wrong in (lambda _, last, __: last + 3, lambda envs, *_: envs):
        with pytest.raises(UserError, match="a policy from 0 to 2 for each environment and seat"):
            task.make_for_training(2, 0, matchmaker=wrong)


def test_only_the_policies_that_a_matchmaker_pairs_learn_to_talk(tmp_path):
    flags = {"lr": 0.01, "hidden_dims": [8], "num_steps": 16, "threads": 1, "num_policies": 2}
    config = configure("Signal", algo="ppo", **SEPARATE, **flags)
    trainer = Trainer(config, matchmaker=lambda _, last, __: np.ones_like(last))
    for _ in range(32):
        trainer.update()
    trainer.trained().seated(member=1).save(tmp_path / "paired.pt")
    assert success(Trained.load(tmp_path / "paired.pt"), "train") > 0.95
    idle = Trained.load(tmp_path / "paired.pt", member=0)
    assert success(idle, "train") == pytest.approx(0.5, abs=0.12)
    assert torch.equal(
        idle.policy.actor.state_dict().popitem()[1],
        Trainer(config).trained().policy.actor.state_dict().popitem()[1],
    )
    with pytest.raises(UserError, match="members are 0 to 1"):
        idle.seated(member=2)


def test_a_spec_that_counted_its_policies_as_its_pool_still_reads():
    spec = task_of("KuhnPoker", **SEPARATE).training_spec
    stored = spec.to_dict() | {"pool_size": 2}
    del stored["self_play_policies"]
    assert EnvSpec.from_dict(stored) == spec and spec.num_policies == 2


@pytest.mark.parametrize("hook", ["on_assign", "welcome"])
def test_a_game_hears_of_a_learned_peer_under_either_name(hook):
    def note(game, rows, trained_with):
        getattr(super(kind, game), hook)(rows, trained_with)
        heard.append(game.state.desire[rows].tolist())

    kind, heard = type("Mine", (GAMES["Overcooked"],), {hook: note}), []
    settings = kind.Settings(multi_agent=2, desire_id=3)
    kind(settings, 2, 0).on_assign(np.array([1]), settings)
    assert heard == [[3]]


class Departing(Leaving):
    action_spaces = dict.fromkeys("abc", spaces.Discrete(2))


def DepartingInTurns(**options):
    return parallel_to_aec(Departing(**options))


@pytest.mark.parametrize("name", ["Departing", "DepartingInTurns"])
def test_a_seat_that_leaves_gives_no_samples_and_the_others_play_on(name):
    settings = {"multi_agent": 3, "separate_model": True, "env_kwargs": {"leaver": 0}}
    task = task_of(f"pettingzoo:{__name__}:{name}", **settings)
    env = task.make_for_training(3, 0)
    steps = []
    while sum(int(step.done.sum()) for step in steps) < 3:
        steps.append(env.step(torch.zeros(3, 1, dtype=torch.long)))
    moves, ends = (torch.stack([getattr(s, name) for s in steps]) for name in ("valid", "done"))
    assert ends.sum(0).tolist() == [1, 1, 1]
    assert moves.sum(0).tolist() == [2, 4, 4]
    assert sum(step.reward for step in steps).tolist() == [2, 8, 12]
    assert sum(step.truncated.long() for step in steps).tolist() == [0, 1, 1]
    assert env.step(torch.zeros(3, 1, dtype=torch.long)).valid[0]


@pytest.mark.parametrize(
    ("env_name", "flags"),
    [
        ("Overcooked", SEPARATE | {"desire_id": 3}),
        ("KuhnPoker", {"multi_agent": 2, "recurrent_policy": True, "rnn_hidden_dim": 4}),
        ("KuhnPoker", {"multi_agent": 2, "history_size": 3} | LATENT),
        ("MPE", {"multi_agent": 4}),
        ("KuhnPoker", POPULATION | {"recurrent_policy": True, "rnn_hidden_dim": 4}),
        ("KuhnPoker", POPULATION | SEPARATE),
    ],
    ids=str,
)
def test_self_play_resumes_exactly(env_name, flags):
    trainer = trained_for(2, env_name, **flags)
    saved = through_a_file(trainer.state_dict())
    trainer.update()
    resumed = Trainer(trainer.config, saved)
    resumed.update()
    assert torch.equal(weights(resumed), weights(trainer))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("pettingzoo.classic.tictactoe_v3", {"multi_agent": 2}),
        ("mpe2.simple_adversary_v3", {"multi_agent": 3, "separate_model": True}),
    ],
)
def test_real_environments_train_and_play_themselves(name, flags):
    config = configure(f"pettingzoo:{name}", **flags, num_processes=2, num_steps=30, threads=1)
    assert config[ModeSettings].joint_training != ("separate_model" in flags)
    trainer = Trainer(config)
    trainer.update()
    assert trainer.setup.logger.take()["train/length"] > 2
    result = online_test(trainer.trained(), OnlineSettings(pool="train", repeats=2))
    assert "itself" in result.peers[0]


def test_a_desire_pays_only_for_its_own_foods():
    def paid(**desire):
        trainer = trainer_for("Overcooked", multi_agent=2, num_processes=30, num_steps=80, **desire)
        rollout = trainer.collector.collect()
        return rollout["training_reward"].sum().item(), rollout["reward"].sum().item()

    everything, onion_and_tomato = paid(), paid(desire_id=3)
    assert everything[0] == pytest.approx(everything[1]) and everything[1] == onion_and_tomato[1]
    assert onion_and_tomato[0] < everything[0] - 5


@pytest.mark.parametrize(
    ("env_name", "flags", "message"),
    [
        ("MPE", {"multi_agent": 2}, "must be 4"),
        ("CartPole-v1", {"multi_agent": 2}, "must be 1"),
        ("Signal", {"multi_agent": 2}, "--separate-model"),
        ("KuhnPoker", {"separate_model": True}, "--multi-agent"),
        ("KuhnPoker", {"multi_agent": 2, "algo": "dqn"}, "acts on every step"),
        ("KuhnPoker", LATENT | {"multi_agent": 2, "has_next_obs": True}, "obs.* on every step"),
        ("KuhnPoker", SEPARATE | {"joint_training": True}, "--no-separate-model"),
        ("KuhnPoker", {"num_policies": 2}, "--multi-agent"),
        ("KuhnPoker", POPULATION | {"joint_training": True}, "--num-policies 1"),
        ("KuhnPoker", POPULATION | {"use_meta_episode": True}, "--num-policies 1"),
        ("KuhnPoker", POPULATION | {"normalize_obs": True}, "one policy's data change another"),
        ("Overcooked", POPULATION | {"algo": "dqn"}, "--num-policies"),
        ("Overcooked", {"desire_id": 3}, "--multi-agent"),
        ("Overcooked", {"multi_agent": 2, "desire_id": 6}, "allows no dish"),
        ("Overcooked", {"multi_agent": 2, "auxiliary_policy_cls_coef": 1} | LATENT, "peers"),
        ("Guess", {"peer_priority": 1}, "one policy"),
    ],
    ids=str,
)
def test_refusals(env_name, flags, message):
    with pytest.raises(UserError, match=message):
        trainer_for(env_name, **flags)


def shares_of_peers(trainer):
    met = trainer.collector.collect()["peer_id"].flatten()
    return (met.bincount() / len(met)).tolist()


def test_peers_are_met_by_weight_and_kept_for_a_period():
    peers = [{"random": True, "name": name, "weight": w} for name, w in (("a", 1), ("b", 3))]
    flags = {"pool_file": {"train": peers, "eval": ["random"]}, "joint_training": True}
    trainer = trainer_for("Guess", **flags, history_size=2, num_steps=400)
    assert shares_of_peers(trainer) == pytest.approx([0.25, 0.75], abs=0.04)
    met = trainer.collector.collect()["peer_id"]
    assert torch.equal(met[::2], met[1::2])
    with pytest.raises(UserError, match="only training peers take a weight"):
        task_of("Guess", pool_file={"train": peers, "eval": peers})


def test_priority_goes_to_the_peers_that_pay_least():
    flags = {"joint_training": True, "generous_to": 1, "peer_priority": 2, "num_steps": 600}
    shares = shares_of_peers(trained_for(1, "Ragged", **flags))
    by_rank = np.array([1, 1 / 4, 1 / 9]) / (1 + 1 / 4 + 1 / 9)
    assert sorted(shares)[::-1] == pytest.approx(by_rank, abs=0.05) and min(shares) == shares[1]


def test_a_pool_mixes_a_games_own_peers_with_learned_and_adapting_ones(finished_run, tmp_path):
    flags = {"env_name": "Overcooked", "multi_agent": 2, "num_env_steps": 1}
    learned = finished_run(tmp_path / "learned", **flags, desire_id=3)
    adapting = finished_run(tmp_path / "adapting", **flags, **LATENT, history_size=2)
    peers = [{"built_in": "train 4"}, {"checkpoint": learned}, {"checkpoint": adapting}]
    listed = {"train": peers, "eval": [{"built_in": "eval 0"}]}
    trainer = trained_for(2, "Overcooked", pool_file=listed, joint_training=True, num_steps=30)
    own, pools = task_of("Overcooked").pools, trainer.task.pools
    assert (pools.train[0], pools.eval[0]) == (own.train[4], own.eval[0])
    assert trainer.setup.logger.take()["train/length"] == 40
    env = trainer.task.make(pools.train, 1, matchmaker=lambda rows, peer, _: (peer + 2) % 3)
    desires = [env.step(torch.zeros(1, 1)) and env.game.state.desire[0] for _ in range(120)]
    assert [*desires[::40], desires[-1]] == [
        63,
        3,
        food_bits(own.train[4].peers[0].parameters["likes"]),
        63,
    ]
    with pytest.raises(UserError, match="sets 0 to 8"):
        task_of("Overcooked", pool_file=listed | {"eval": [{"built_in": "eval 9"}]})
    with pytest.raises(UserError, match="needs --multi-agent"):
        configure("KuhnPoker", "self_play")


def test_straying_is_the_second_cooks_distance_from_the_delivery_beyond_three():
    env = task_of("Overcooked", multi_agent=2).make_for_training(4, 0)
    env.game.state.cook[:, 1] = [11 * 7 + 4, 4 * 7 + 5]
    assert env.step(torch.zeros(4, 1)).signals["straying"].tolist() == [7, 7, 0, 0]
