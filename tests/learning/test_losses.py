"""Each loss and reward against a value worked out by hand."""

from math import e, log, sqrt
from types import SimpleNamespace

import pytest
import torch
from torch import tensor

from learning.algo.optimiser import Optimiser, OptimiserSettings, project_conflicts
from learning.model.encoder import latents
from learning.storage.batch import Batch
from learning.storage.returns import advantages
from learning.storage.rollout import RolloutStorage
from tests.tiny_games import LATENT, trainer_for

T, F = True, False


def given(trainer, fields, probs=None, **results):
    """A pass over `fields` with its results put in by hand."""
    fields = {name: tensor(values) for name, values in fields.items()}
    count = len(next(iter(fields.values())))
    batch = Batch({"policy_id": torch.zeros(count, dtype=torch.long)} | fields)
    distribution = probs and trainer.policy.distribution(tensor(probs).log())
    results = {name: tensor(values) for name, values in results.items()}
    return SimpleNamespace(policy=trainer.policy, batch=batch, distribution=distribution, **results)


def constant(head, outputs):
    """Make an MLP give these outputs whatever it is shown."""
    with torch.no_grad():
        for parameter in head.layers[-1].parameters():
            parameter.zero_()
        head.layers[-1].bias += tensor(outputs)


def rollout_of(**columns):
    return RolloutStorage({name: tensor(values)[:, None] for name, values in columns.items()})


def gae(last_value, gamma=0.5, gae_lambda=0.5, **columns):
    rollout = rollout_of(**{"valid": [T] * len(columns["value"])} | columns)
    rollout.last_value = tensor([last_value])
    return advantages(rollout, gamma, gae_lambda)[:, 0].tolist()


def test_gae():
    steps = {"training_reward": [1.0, 2, 3], "value": [1.0, 2, 4]}
    # The surprises are 1 + 1 - 1, 2 + 2 - 2 and 3 + 4 - 4.
    assert gae(8.0, **steps, ends=[F, F, F]) == [1 + 2.75 / 4, 2 + 3 / 4, 3]
    assert gae(8.0, **steps, ends=[F, T, F]) == [1, 0, 3]
    assert gae(8.0, **steps, ends=[F, T, F], final_value=[0.0, 6, 0]) == [1 + 3 / 4, 3, 3]
    assert gae(8.0, gae_lambda=1, **steps, ends=[F, F, F]) == [1 + 1 + 0.75 + 1 - 1, 3.5, 3]


def test_an_episodes_advantages_ignore_the_next_episodes_rewards():
    steps = {"value": [1.0, 2, 3, 4], "ends": [F, T, F, T], "final_value": [0.0, 5, 0, 0]}
    one, other = (gae(0.0, training_reward=[1.0, 1, r, r], **steps) for r in (0, 9))
    assert one[:2] == other[:2] and one[2:] != other[2:]


def test_an_invalid_step_passes_its_reward_and_ending_back():
    waits = {"value": [1.0, 99, 2, 99, 4], "valid": [T, F, T, F, T], "ends": [F, F, F, T, F]}
    merged = gae(8.0, training_reward=[1.0, 2, 3], value=[1.0, 2, 4], ends=[F, T, F])
    assert gae(8.0, training_reward=[0.5, 0.5, 0, 2, 3], **waits)[::2] == merged


PPO_STEPS = {
    "action": [[0], [1]],
    "log_prob": [log(0.4), log(0.5)],
    "advantage": [1.0, -2],
    "value": [0.0, 0],
    "return": [1.0, -1],
}
PPO_PROBS = [[0.6, 0.2, 0.2], [0.5, 0.25, 0.25]]
ENTROPY = (-(0.6 * log(0.6) + 0.4 * log(0.2)) + 1.5 * log(2)) / 2


@pytest.mark.parametrize(
    ("flags", "policy_loss", "value_loss", "entropy_coef"),
    [
        # The ratios 1.5 and 0.5 clip to 1.2 and 0.8; the value 0.5 clips to 0.2.
        ({}, -(1.2 - 1.6) / 2, (0.8**2 + 1.1**2) / 4, 0.01),
        ({"disable_clipped_value_loss": True}, 0.2, (0.5**2 + 1.1**2) / 4, 0.01),
        ({"clip_param": 0.6}, -(1.5 - 1) / 2, (0.5**2 + 1.1**2) / 4, 0.01),
        ({"minibatch_advantage_norm": True}, -(1.2 - 0.8) / 2, 0.4625, 0.01),
        (
            {"entropy_coef": 0.5, "ent_coef_decay_steps": 400, "ent_coef_final": 0.1},
            0.2,
            0.4625,
            0.4,
        ),
    ],
)
def test_ppo(flags, policy_loss, value_loss, entropy_coef):
    trainer = trainer_for("Guess", joint_training=True, value_loss_coef=2, **flags)
    trainer.setup.step = 100
    loss = trainer.algorithm.loss(given(trainer, PPO_STEPS, PPO_PROBS, value=[0.5, 0.1]))
    assert loss.item() == pytest.approx(policy_loss + 2 * value_loss - entropy_coef * ENTROPY, 1e-5)
    logged = trainer.setup.logger.take()
    assert logged["policy/kl"] == pytest.approx((0.5 - log(1.5) - 0.5 - log(0.5)) / 2, 1e-5)
    assert logged["policy/clip_fraction"] == (0 if "clip_param" in flags else 1)


@pytest.mark.parametrize(
    ("flags", "first"),
    [
        # π/μ = 0.75 about a centre of π_old/μ = 0.5.
        ({}, 0.5 * 1.2),
        ({"soft_imitation_ratio_clip": 0.25}, 0.25 * 1.2),
        ({"soft_imitation_init_ppo_clip": 0.6, "soft_imitation_decay_steps": 200}, 0.5 * 1.4),
    ],
)
def test_soft_imitation(flags, first, guess_teachers):
    flags = flags | {"soft_imitation_init_prob": 1, "pretrained_policy_dir": guess_teachers}
    trainer = trainer_for("Guess", joint_training=True, **flags)
    trainer.setup.step = 100
    steps = PPO_STEPS | {"steered": [T, F], "teacher_log_prob": [log(0.8), log(0.1)]}
    loss = trainer.algorithm.policy_loss(given(trainer, steps), tensor([0.6, 0.25]).log())
    assert loss.item() == pytest.approx(-(first - 1.6) / 2)


def test_double_q_obeys_the_mask_and_the_end():
    trainer = trainer_for("Guess", algo="dqn", joint_training=True, gamma=0.5)
    for policy, q in ((trainer.policy, [1.0, 2, 9]), (trainer.algorithm.target, [30.0, 4, 50])):
        constant(SimpleNamespace(layers=[policy.actor.heads["action"]]), q)
    obs = [[1.0, 0, 0, 0]] * 2
    steps = {"obs": obs, "next_obs": obs, "mask": [[T] * 3] * 2, "next_mask": [[T, T, F]] * 2}
    steps |= {"action": [[0], [2]], "training_reward": [1.0, 5], "terminal": [F, T]}
    loss = trainer.algorithm.loss(trainer.policy(given(trainer, steps).batch))
    assert loss.item() == pytest.approx(((1 - (1 + 0.5 * 4)) ** 2 + (9 - 5) ** 2) / 4)


def test_dueling_centres_the_advantages():
    trainer = trainer_for("Guess", algo="dqn", joint_training=True, dueling=True)
    for name, outputs in (("action", [1.0, 2, 6]), ("base", [10.0])):
        constant(SimpleNamespace(layers=[trainer.policy.actor.heads[name]]), outputs)
    assert trainer.policy(given(trainer, {"obs": [[1.0, 0, 0, 0]]}).batch).q.tolist() == [
        [8, 9, 13]
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"recon_obj": True}, 0.5 * log(2) + 0.5 * log(4)),
        ({"value_obj": True}, (3 - (0.5 * 2 + 0.25 * 4 - 0.25 * 4)) ** 2),
        ({"value_obj": True, "value_norm": 1, "recon_obj": True}, 2 + 1.5 * log(2)),
    ],
)
def test_vbpe(flags, expected, guess_teachers):
    flags = flags | {"latent_training": True, "pretrained_policy_dir": guess_teachers}
    trainer = trainer_for("Guess", entropy_coef=0, **flags)
    steps = {"teacher_probs": [[0.5, 0.5, 0]], "teacher_value": [3.0], "teacher_q": [[2.0, 4, -4]]}
    loss = trainer.algorithm.loss(given(trainer, steps, [[0.5, 0.25, 0.25]]))
    assert loss.item() == pytest.approx(expected)


def objective(name, env_name="Guess", **flags):
    trainer = trainer_for(env_name, **flags)
    return trainer, trainer.setup.objectives[name]


def classify_z_as_logits(trainer):
    head = trainer.setup.objectives["classification"].classifier.head
    with torch.no_grad():
        head.weight.copy_(torch.eye(3))


def test_classification():
    trainer, part = objective(
        "classification", **LATENT | {"latent_dim": 3}, auxiliary_policy_cls_coef=2
    )
    classify_z_as_logits(trainer)
    out = given(trainer, {"labels": [[0], [2]]}, z=[[log(2), 0, 0], [log(2), 0, 0]])
    assert part.loss(out).item() == pytest.approx(2 * (log(2) + log(4)) / 2)
    assert trainer.setup.logger.take()["classifier/accuracy"] == 0.5


def test_contrastive():
    flags = {"contrastive_coef": 2, "contrastive_n_layers": 0, "contrastive_tau": 0.5}
    trainer, part = objective("contrastive", **LATENT, **flags)
    out = given(trainer, {"peer_id": [0, 0, 1]}, z=[[3.0, 0], [1, 0], [0, 2]])
    # Two anchors each have a positive at a cosine of 1 and a negative at 0; the third has none.
    assert part.loss(out).item() == pytest.approx(-2 * log(e**2 / (e**2 + 1)), 1e-5)


def test_peer_prediction_counts_only_steps_on_which_the_peer_acted():
    flags = {"auxiliary_peer_obs_pred_coef": 2, "auxiliary_peer_act_pred_coef": 3}
    trainer, part = objective("peer_prediction", joint_training=True, **flags)
    constant(part.heads["peer_obs"], [1.0, 1, 0, 0])
    constant(part.heads["peer_action"], [log(2), 0, 0])
    steps = {"peer_obs": [[1.0, 0, 0, 0], [9] * 4], "peer_action": [[0.0, 1, 0], [1, 0, 0]]}
    out = given(trainer, steps | {"peer_acted": [[T], [F]]})
    out.actor = SimpleNamespace(features=torch.zeros(2, 16))
    assert part.loss(out).item() == pytest.approx(2 / 4 + 3 * log(4))


def test_transition_prediction():
    trainer, part = objective("transition", **LATENT, auxiliary_transition_pred_coef=2)
    constant(part.head, [1.0, 0, 0, 0, 0])
    steps = {"obs": [[0.0] * 4], "action": [[1]], "reward": [4.0], "final_obs": [[0.0, 2, 0, 0]]}
    assert part.loss(given(trainer, steps, z=[[0.0] * 8])).item() == pytest.approx(2 * (9 + 1))


def test_value_prediction_and_the_q_head(guess_teachers):
    flags = {"auxiliary_value_pred_coef": 2, "pretrained_policy_dir": guess_teachers}
    trainer, part = objective("value_prediction", **LATENT, **flags)
    constant(part.head, [4.0])
    critic = trainer.setup.best_responses.policy.critic.heads["value"]
    critic.weight.zero_(), critic.bias.copy_(tensor([0.0, 1, 2]).view(3, 1, 1))
    out = given(trainer, {"obs": [[0.0] * 4] * 2, "policy_id": [1, 2]}, z=[[0.0] * 8] * 2)
    assert part.loss(out).item() == pytest.approx(2 * (9 + 4) / 2)

    trainer, part = objective("q_head", value_obj=True)
    out = given(trainer, {"action": [[1]], "return": [5.0]}, q=[[0.0, 2, 0]])
    assert part.loss(out).item() == pytest.approx(9 / 2)


@pytest.mark.parametrize(
    ("flags", "encoded", "expected"),
    [
        ({"kl_coef": 2}, [1.0, 0, 0, log(4)], 2 * 0.5 * (1 + 4 - log(4) - 1)),
        ({"kl_coef": 2, "kl_cycle": 160}, [1.0, 0, 0, 0], 2 * (100 / 160) * 0.5),
        (
            {"kl_coef": 2, "discrete_latent": True},
            [log(3), 0],
            2 * (0.75 * log(1.5) + 0.25 * log(0.5)),
        ),
    ],
)
def test_kl_regularisers(flags, encoded, expected):
    trainer, part = objective("regulariser", **LATENT | {"latent_dim": 2}, **flags)
    trainer.setup.step = 100
    assert part.loss(given(trainer, {"obs": [0]}, encoded=[encoded])).item() == pytest.approx(
        expected, 1e-5
    )


def test_the_codebook_and_commitment_losses_and_the_straight_through_gradient():
    flags = {"latent_dim": 2, "quantize_latent": 2, "vqvae_beta_coef": 0.5}
    latent = trainer_for("Guess", **LATENT | flags).policy.latent
    latent.codes.data = tensor([[0.0, 0], [3, 3]])
    x = tensor([[2.0, 3]], requires_grad=True)
    assert latent(x, None).tolist() == [[3, 3]] and latent.penalty(x).item() == (1 + 0.5) / 2
    (latent.penalty(x) + 10 * latent(x, None).sum()).backward()
    assert latent.codes.grad.tolist() == [[0, 0], [1, 0]] and x.grad.tolist() == [[9.5, 10]]


def test_random_latents_follow_their_distributions():
    gaussian, discrete, cpu = latents.Gaussian(1), latents.Discrete(2), torch.device("cpu")
    z = gaussian(tensor([[1.0, log(4)]]), gaussian.draw_noise(20_000, cpu))
    assert (z.mean().item(), z.std().item()) == pytest.approx((1, 2), abs=0.05)
    z = discrete(tensor([[log(3), 0]]), discrete.draw_noise(20_000, cpu))
    assert set(z.flatten().tolist()) == {0, 1} and z[:, 0].mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, [0.5, 0.25, 0.6, 0.2]),
        ({"policy_cls_reward_mode": "diff"}, [0.5, -0.25, 0.35, 0.2]),
        ({"policy_cls_reward_mode": "max_full"}, [0.5, 0.5, 0.6, 0.2]),
        ({"policy_cls_reward_mode": "max_diff"}, [0.5, 0, 0.1, 0.2]),
        ({"policy_cls_reward_decay_steps": 400}, [0.375, 0.1875, 0.45, 0.15]),
        ({"policy_cls_reward_coef": "inf"}, [0.25 - 5, 0.125 - 5, 0.3 - 5, 0.1 - 5]),
        (
            {"policy_cls_reward_type": "entropy"},
            [-1.5 * log(2) / log(3)] * 2 + [-0.95027 / log(3)] * 2,
        ),
    ],
)
def test_identification_reward_across_two_rollouts(flags, expected):
    flags = {"latent_dim": 3, "auxiliary_policy_cls_coef": 1, "policy_cls_reward_coef": 2} | flags
    trainer, part = objective("identification", **LATENT | flags)
    classify_z_as_logits(trainer)
    part.level, trainer.setup.step = part.level[:1], 100
    beliefs = [[0.5, 0.25, 0.25], [0.25, 0.5, 0.25], [0.6, 0.2, 0.2], [0.2, 0.6, 0.2]]
    steps = {"labels": [[0]] * 4, "valid": [T] * 4, "period_end": [F, F, T, F]}
    steps["latent"] = tensor(beliefs).log().tolist()
    paid = []
    with torch.no_grad():
        for piece in (slice(0, 1), slice(1, 4)):
            rollout = rollout_of(**{name: values[piece] for name, values in steps.items()})
            paid += part.reward(rollout, torch.full(rollout.shape, 10.0))[:, 0].tolist()
    assert paid == pytest.approx([10 + 2 * each for each in expected], abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("step", [2, 2, 0, 2, 2]), ("episode", [2, 0, 0, 2, 2]), ("interaction", [2, 0, 0, 0, 2])],
)
def test_visit_reward(kind, expected):
    _, part = objective("visits", "Ragged", visit_reward_coef=2, visit_reward_type=kind)
    part.has_visited = part.has_visited[:1]
    steps = {"signal/key_point": [1.0, 1, 0, 1, 1], "done": [F, T, F, T, F], "valid": [T] * 5}
    rollout = rollout_of(**steps, period_end=[F, F, F, T, F])
    assert part.reward(rollout, torch.zeros(5, 1))[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("flags", "share"),
    [
        ({}, 1),
        ({"joint_training": True}, 0),
        ({"desire_share": 0.6, "desire_ramp_steps": 400}, 0.15),
    ],
)
def test_the_desire_shapes_only_the_training_reward(flags, share):
    trainer = trainer_for("Ragged", reward_scale=3, **flags)
    trainer.setup.step = 100
    rollout = trainer.collector.collect()
    # This game's desired reward is half of its own.
    torch.testing.assert_close(rollout["training_reward"], 3 * rollout["reward"] * (1 - share / 2))


def test_pcgrad_removes_only_conflicts():
    torch.testing.assert_close(
        project_conflicts(tensor([[1.0, 0], [-1, 1]])), tensor([[0.5, 0.5], [0, 1]])
    )
    agreeing = tensor([[1.0, 0], [1, 1], [0, 2]])
    torch.testing.assert_close(project_conflicts(agreeing), agreeing)
    weight = torch.nn.Parameter(torch.zeros(2))
    optimiser = Optimiser(OptimiserSettings(pcgrad=True, max_grad_norm=9), [weight])
    optimiser.step(tensor([[1.0, 0], [-1, 1]]) @ weight)
    assert weight.grad.tolist() == [0.25, 0.75]


def test_gradients_are_clipped_for_each_opponent_apart():
    weight = torch.nn.Parameter(torch.zeros(2, 2))
    optimiser = Optimiser(OptimiserSettings(max_grad_norm=1), [weight], independent_policies=2)
    norms = optimiser.step((tensor([[3.0, 4], [0.1, 0.1]]) * weight).sum(1))
    torch.testing.assert_close(norms, tensor([5, sqrt(0.02)]))
    torch.testing.assert_close(weight.grad, tensor([[0.6, 0.8], [0.1, 0.1]]))
