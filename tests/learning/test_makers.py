"""Each maker's objective, against values worked out by hand."""

from math import log

import numpy as np
import pytest
import torch

from environment import UserError
from learning import Trainer
from learning.algo.makers.base import EPISODES, LENGTH, RETURN, episode_means
from learning.algo.makers.hsp import draw_utilities
from learning.files import checkpoint
from tests.experiments.conventions import PAYOFFS
from tests.tiny_games import trainer_for, weights

APART, TOLD = {"separate_model": True}, {"critic_sees_partners": True}
FLAGS = {
    "fcp": {},
    "mep": {},
    "brdiv": APART | TOLD,
    "comedi": TOLD,
    "hsp": APART | {"events": ["key_point"]},
}


def maker_for(maker, game="Conventions", size=3, **flags):
    flags = {"multi_agent": 2, "num_policies": size, **FLAGS[maker], **flags}
    trainer = trainer_for(game, maker=maker, **flags)
    return trainer, trainer.setup.objectives[maker]


@torch.no_grad()
def play_as(trainer, probabilities):
    """Give each policy these probabilities of the three actions, whatever it sees."""
    head = trainer.policy.actor.heads["action"]
    head.weight.zero_()
    head.bias[:, 0] = torch.tensor(probabilities).clamp_min(1e-30).log()


def always(*actions):
    return np.eye(3)[list(actions)].tolist()


def pairs_in(rollout, size=3):
    return rollout["policy_id"].view(-1, 2) % size


def test_in_fcp_every_member_plays_itself_for_the_games_reward():
    trainer, maker = maker_for("fcp", num_processes=300)
    play_as(trainer, always(0, 1, 2))
    rollout = trainer.collector.collect()
    assert rollout["training_reward"].mean() == pytest.approx((1 + 0.8 + 0.6) / 3, abs=0.01)
    assert torch.equal(*pairs_in(rollout).T)
    maker.after_update(rollout)
    assert episode_means(maker.record)[..., RETURN].diagonal() == pytest.approx(PAYOFFS)
    assert maker.record[..., EPISODES].sum() == 300 * 9


@pytest.mark.parametrize("separate", [False, True])
def test_mep_pays_for_what_the_mean_policy_rarely_does(separate):
    trainer, _ = maker_for("mep", size=2, population_entropy_coef=0.5, separate_model=separate)
    members, others = [[0.5, 0.5, 0], [0.1, 0.3, 0.6]], [[0.2, 0.2, 0.6], [0.6, 0.2, 0.2]]
    play_as(trainer, members + others * separate)
    rollout = trainer.collector.collect()
    means = [[0.3, 0.4, 0.3], [0.4, 0.2, 0.4] if separate else [0.3, 0.4, 0.3]]
    actions = rollout["action"].view(-1, 2).tolist()
    expected = [-0.5 * log(means[seat][each[seat]]) for each in actions for seat in (0, 1)]
    bonus = rollout["training_reward"] - rollout["reward"]
    assert bonus.flatten().tolist() == pytest.approx(expected, abs=1e-5)


def test_brdivs_training_return_is_its_objective():
    trainer, maker = maker_for("brdiv", cross_play_weight=0.5, num_processes=2000)
    # Responses go to 0, 1, 1 and peers to 0, 1, 0: J = [[1, 0, 1], [0, .8, 0], [0, .8, 0]].
    play_as(trainer, always(0, 1, 1, 0, 1, 0))
    returns = np.array([[1, 0, 1], [0, 0.8, 0], [0, 0.8, 0]])
    # The trace is 1.8, and the six brackets sum to 4 × 1.8 − 2 × 1.8.
    objective, total = 1.8 + 0.5 * 3.6, 3 * 3 + 6 * 1
    assert (maker.coefficients() * returns).sum() == pytest.approx(objective)
    rollout = trainer.collector.collect()
    assert rollout["training_reward"].mean() == pytest.approx(objective / total, abs=0.015)
    partners = rollout["state"].view(-1, 2, 3).argmax(-1)
    assert torch.equal(partners, pairs_in(rollout).flip(1))


def test_comedis_training_return_is_its_objective():
    flags = {"cross_play_weight": 0.5, "mixed_play_weight": 1, "num_processes": 2000}
    trainer, maker = maker_for("comedi", **flags)
    play_as(trainer, [*always(2, 1), [0, 0.5, 0.5]])
    assert maker.rival == 0
    maker.after_update(trainer.collector.collect())
    # The newest earns 0.3 with member 0, 0.4 with member 1, and (0.8 + 0.6) / 4 with itself.
    assert maker.rival == 1
    rollout = trainer.collector.collect()
    objective, total = 0.35 - 0.5 * 0.4 + 1 * 0.35, 1 + 0.5 + 1
    is_probe = (pairs_in(rollout) == 0).any(1)
    is_probe[:2000] = True  # These episodes were drawn for the former rival.
    reward = rollout["training_reward"].view(-1, 2)[~is_probe]
    assert reward.mean() == pytest.approx(objective / total, abs=0.01)
    assert is_probe[2000:].float().mean() == pytest.approx(0.1, abs=0.01)
    maker.before_update(rollout)
    learns = (pairs_in(rollout) == 2) & (pairs_in(rollout) > 0).all(1, keepdim=True)
    assert torch.equal(rollout["valid"].view(-1, 2), learns)


def test_mixed_play_gives_the_rival_half_of_one_sides_first_steps_and_learns_from_the_rest():
    flags = {"cross_play_weight": 0, "mixed_play_weight": 3, "num_processes": 4000, "num_steps": 1}
    trainer, maker = maker_for("comedi", "Ragged", 2, **flags)
    play_as(trainer, always(0, 1))
    steps = maker.mixed_steps.copy()
    rollout = trainer.collector.collect()
    maker.before_update(rollout)
    is_own = (pairs_in(rollout, 2) == 1).all(1)
    # Three in four are mixed, for 0, 1, 2 or 3 of the horizon's four steps.
    shares = np.bincount(steps[is_own]) / int(is_own.sum())
    assert shares == pytest.approx([1 / 4 + 3 / 16, *[3 / 16] * 3], abs=0.02)
    by_rival, is_mixing = rollout["action"].view(-1, 2) == 0, torch.from_numpy(steps > 0)
    assert by_rival[is_mixing].float().mean(0).tolist() == pytest.approx([0.25] * 2, abs=0.03)
    assert not by_rival[is_own].all(1).any() and not by_rival[is_own & ~is_mixing].any()
    assert torch.equal(rollout["valid"].view(-1, 2)[is_own, 0], ~is_mixing[is_own])
    goes_on = ~rollout["done"].view(-1, 2)[:, 0].numpy()
    assert np.array_equal(maker.mixed_steps[goes_on], (steps - 1).clip(0)[goes_on])


def test_in_comedi_only_the_newest_member_changes():
    trainer, _ = maker_for("comedi", "Ragged", num_processes=24)
    before = [each.detach().clone() for each in trainer.policy.parameters()]
    trainer.update()
    for old, new in zip(before, trainer.policy.parameters(), strict=True):
        assert torch.equal(old[:2], new[:2]) and not torch.equal(old[2], new[2])


@pytest.mark.filterwarnings("ignore:var")
def test_comedi_survives_a_rollout_with_nothing_to_learn_from():
    trainer, maker = maker_for("comedi", "Ragged", num_steps=1)
    before, maker.mixed_steps[:] = weights(trainer), 4
    trainer.update()
    assert torch.equal(before, weights(trainer))


def test_in_hsp_only_the_peer_earns_its_utility_and_shaping_stays():
    flags = {"events": ["went_1:-20", "went_2:0:10"], "game_reward_weights": [0.1]}
    flags |= {"reward_terms": ["went_2"], "reward_weights": [3], "num_processes": 40}
    trainer, maker = maker_for("hsp", size=2, **flags)
    assert sorted(maker.utilities.tolist()) == [[0.1, -20, 0], [0.1, -20, 10]]
    maker.utilities[:] = [[0.1, -20, 0], [0.1, -20, 10]]
    play_as(trainer, always(1, 2, 1, 2))
    rollout = trainer.collector.collect()
    expected = torch.tensor([[0.8, 0.08 - 20], [0.6 + 3, 0.06 + 10 + 3]])[
        pairs_in(rollout)[:, 0] % 2
    ]
    torch.testing.assert_close(rollout["training_reward"].view(-1, 2), expected)
    maker.after_update(rollout)
    assert episode_means(maker.record)[[0, 1], [0, 1], LENGTH:].tolist() == [[1, 1, 0], [1, 0, 1]]


def test_no_utility_repeats_until_all_are_drawn():
    drawn = draw_utilities([(0, 1), (5, 6, 6)], 6).tolist()
    assert sorted(drawn[:4]) == [[0, 5], [0, 6], [1, 5], [1, 6]] and drawn[4] != drawn[5]


@pytest.mark.parametrize("maker", FLAGS)
def test_a_resume_is_exact(maker, tmp_path):
    trainer, _ = maker_for(maker, "Ragged", normalize_obs=True, num_epochs=1, num_mini_batch=1)
    trainer.update()
    (tmp_path / "saved.pt").write_bytes(checkpoint.serialise(trainer.state_dict()))
    resumed = Trainer(trainer.config, checkpoint.read(tmp_path / "saved.pt"))
    for each in (trainer, resumed) * 2:
        each.update()
    assert torch.equal(weights(trainer), weights(resumed))
    assert np.array_equal(*(each.setup.objectives[maker].record for each in (trainer, resumed)))


@pytest.mark.parametrize(
    ("maker", "flags", "cause"),
    [
        ("fcp", {"multi_agent": 1, "num_policies": 1}, "needs --multi-agent"),
        ("mep", {"num_policies": 1}, "--num-policies 2 or more"),
        ("mep", {"recurrent_policy": True}, "--recurrent-policy"),
        ("mep", {"cross_play_weight": 2}, "brdiv or comedi"),
        ("brdiv", {"separate_model": False}, "needs --separate-model"),
        ("comedi", {"critic_sees_partners": False}, "needs --critic-sees-partners"),
        ("hsp", {"events": []}, "this game lists none"),
        ("hsp", {"events": ["went_1:x"]}, "NAME:WEIGHT"),
        ("hsp", {"events": ["went_1:nan"]}, "NAME:WEIGHT"),
        ("hsp", {"events": ["went_1", "went_1:2"]}, "twice"),
        ("hsp", {"game": "OvercookedAI", "events": ["waitin"]}, "no 'waitin'"),
    ],
    ids=str,
)
def test_what_could_not_work_is_refused(maker, flags, cause):
    with pytest.raises(UserError, match=cause):
        maker_for(maker, **flags)
