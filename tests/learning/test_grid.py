"""Each learner with each network and part trains and resumes exactly, unless REFUSED names it."""

import io
import itertools
import random

import pytest
import torch

from environment import UserError
from learning import AGGREGATIONS, ALGORITHMS, ENCODERS, OBJECTIVES, PPO_, Trainer
from learning.checkpoints.trained import Trained
from learning.files import checkpoint
from tests.tiny_games import LATENT, skip_steps, trainer_for, weights

TEACHERS = "<teachers>"
JOINT = {"joint_training": True}
CRITIC_EACH = LATENT | {"use_latent_critic": False}
FROM_TEACHERS = CRITIC_EACH | {"e2e_obj": False, "recon_obj": True, "value_obj": True}
FROM_TEACHERS |= {"pretrained_policy_dir": TEACHERS}
WITH_PPO = {"algo": "ppo", "num_epochs": 1, "num_mini_batch": 2}
WITH_VBPE = WITH_PPO | {"algo": "vbpe"}
WITH_DQN = {"algo": "dqn", "num_updates": 2, "mini_batch_size": 12, "buffer_size": 20}
WITH_DQN |= {"target_update_period": 100}
LEARNERS = {
    "dqn individual": WITH_DQN,
    "dqn joint": WITH_DQN | JOINT,
    "dqn latent": WITH_DQN | CRITIC_EACH,
    "ppo individual": WITH_PPO,
    "ppo joint": WITH_PPO | JOINT,
    "ppo latent": WITH_PPO | LATENT,
    "ppo latent with a critic each": WITH_PPO | CRITIC_EACH,
    "vbpe": WITH_VBPE | FROM_TEACHERS,
}
NETWORKS = {
    "plain": {},
    "gru": {"recurrent_policy": True, "rnn_hidden_dim": 8, "rnn_chunk_length": 3},
    "lstm": {"recurrent_policy": True, "rnn_hidden_dim": 8, "rnn_type": "lstm"}
    | {"use_meta_episode": True},
    "cnn": {"hidden_channels": [3], "kernel_sizes": [2], "all_has_last_action": True},
    "shared": {"share_actor_critic": True, "all_has_all_time_steps": True}
    | {"all_has_rew_done": True},
    "normalised": {"normalize_obs": True, "normalize_reward": True},
    "pcgrad": {"use_meta_episode": True, "pcgrad": True},
}
LATENTS = [{}, {"deterministic_latent": True}, {"discrete_latent": True}, {"quantize_latent": 4}]
SWITCHES = {
    "desire": {"desire_share": 0.5},
    "classification": {"auxiliary_policy_cls_coef": "inf", "history_full_size": 5},
    "identification": {"auxiliary_policy_cls_coef": 1, "policy_cls_reward_coef": 1}
    | {"policy_cls_reward_mode": "max_diff"},
    "visits": {"visit_reward_coef": 1, "visit_reward_type": "interaction"},
    "advice": {"advice_coef": 1},
    "contrastive": {"contrastive_coef": 1},
    "peer_prediction": {"auxiliary_peer_obs_pred_coef": 1, "auxiliary_peer_act_pred_coef": 1},
    "regulariser": {"kl_coef": 0.1, "kl_cycle": 200},
    "soft_imitation": {"soft_imitation_init_prob": 0.5, "pretrained_policy_dir": TEACHERS},
    "transition": {"auxiliary_transition_pred_coef": 1},
    "q_head": {"value_obj": True},
    "value_prediction": {"auxiliary_value_pred_coef": 1, "pretrained_policy_dir": TEACHERS},
    "reward_terms": {"reward_terms": ["key_point"], "reward_weights": [1]},
    "constraints": {"costs": ["key_point"], "normalize_costs": True},
    "critic_warmup": {"critic_warmup_updates": 2},
    "matchmaking": {"peer_priority": 1},
    "strangers": {"stranger_weight": 3},
    "imitation": {"auxiliary_policy_cls_coef": 1, "teacher_steps": 54, "max_teachers": 1},
    "evidence": {"agg_func": "evidence", "has_next_obs": True},
    "milestones": {"milestones": True, "score_window": 5},
}
NEED_ANOTHER_GAME = {"bounds", "curriculum", "distillation"}
IN_TEST_BASELINES = {"plastic", "meliba", "gscu"}
IN_TEST_MAKERS = {"fcp", "mep", "brdiv", "comedi", "hsp"}

DQN = {name for name in LEARNERS if name.startswith("dqn")}
VBPE = {"vbpe"}
INDIVIDUAL = {"dqn individual", "ppo individual"}
NO_LATENT = INDIVIDUAL | {"dqn joint", "ppo joint"}
REFUSED = {
    "gru": {"--recurrent-policy": DQN},
    "lstm": {"--recurrent-policy": DQN},
    "shared": {"--share-actor-critic": DQN | VBPE | {"ppo latent with a critic each"}},
    "normalised": {"--normalize-obs": DQN | INDIVIDUAL, "--normalize-reward": VBPE},
    "pcgrad": {"--pcgrad": INDIVIDUAL, "--use-meta-episode": VBPE},
    "desire": {"--desire-share": VBPE},
    "classification": {"--auxiliary-policy-cls-coef": NO_LATENT},
    "identification": {
        "--auxiliary-policy-cls-coef": NO_LATENT,
        "--policy-cls-reward-coef": NO_LATENT | VBPE,
    },
    "visits": {"--visit-reward-coef": VBPE},
    "advice": {"--advice-coef": DQN | VBPE},
    "contrastive": {"--contrastive-coef": NO_LATENT},
    "peer_prediction": {"--auxiliary-peer-obs-pred-coef": INDIVIDUAL},
    "regulariser": {"--kl-coef": NO_LATENT},
    "soft_imitation": {
        "--soft-imitation-init-prob": DQN | VBPE,
        "--pretrained-policy-dir": INDIVIDUAL,
    },
    "transition": {"--auxiliary-transition-pred-coef": NO_LATENT},
    "q_head": {"--value-obj": LEARNERS.keys() - VBPE - {"ppo individual"}},
    "value_prediction": {
        "--auxiliary-value-pred-coef": NO_LATENT,
        "--pretrained-policy-dir": INDIVIDUAL,
    },
    "reward_terms": {"--reward-terms": VBPE},
    "constraints": {"--costs": DQN | VBPE, "--normalize-costs": INDIVIDUAL},
    "critic_warmup": {"--critic-warmup-updates": DQN | VBPE},
    "matchmaking": {"--peer-priority": INDIVIDUAL},
    "evidence": {"--has-next-obs": NO_LATENT},
    "strangers": {"--stranger-weight": NO_LATENT},
    "imitation": {
        "--auxiliary-policy-cls-coef": NO_LATENT,
        "--teacher-steps": NO_LATENT | DQN | VBPE,
    },
}
"""For each network or part, the learners that must refuse it, by the flag that they must name.
Where two flags are at fault, either will do. Every other combination must run."""


def built_in(registry):
    return [name for name, part in registry.items() if part.__module__.startswith("learning.")]


def test_the_grid_has_every_algorithm_encoder_and_part():
    assert set(built_in(ALGORITHMS)) == {"random", *(each["algo"] for each in LEARNERS.values())}
    assert set(built_in(ENCODERS)) == {"mlp", "tf"}
    elsewhere = NEED_ANOTHER_GAME | IN_TEST_BASELINES | IN_TEST_MAKERS
    assert set(built_in(OBJECTIVES)) == SWITCHES.keys() | elsewhere


def combinations(refused):
    """Each learner with each network and each part, and an encoder drawn for the case."""
    for learner, (name, extra) in itertools.product(LEARNERS, (NETWORKS | SWITCHES).items()):
        case = f"{learner}, {name}"
        flags, draw = {"history_size": 3} | LEARNERS[learner], random.Random(case)
        if flags.get("latent_training"):
            flags |= draw.choice([{}, {"pop_oldest_episode": True}, {"sample_size": 1}])
            flags |= {} if "kl_coef" in extra else draw.choice(LATENTS)
            if draw.random() < 0.2 and name != "evidence":  # A transformer's case is slow.
                flags |= {"encoder_base": "tf", "tf_hidden_dim": 8, "tf_ff_dim": 8}
            flags["agg_func"] = draw.choice(sorted({*built_in(AGGREGATIONS)} - {"evidence"}))
        at_fault = [flag for flag, those in REFUSED.get(name, {}).items() if learner in those]
        if refused and at_fault:
            yield pytest.param(flags | extra, at_fault, id=case)
        elif not refused and not at_fault:
            yield pytest.param(flags | extra, id=case)


@pytest.fixture
def start(ragged_teachers):
    def trainer(flags):
        teachers = {key: ragged_teachers for key, value in flags.items() if value == TEACHERS}
        return trainer_for("Ragged", **flags | teachers)

    return trainer


def through_a_file(state):
    content = io.BytesIO(checkpoint.serialise(state))
    return checkpoint._from_plain(torch.load(content, weights_only=True))


@pytest.mark.parametrize(
    ("flags", "at_fault"),
    [
        *combinations(refused=True),
        pytest.param(WITH_DQN | LATENT, ["--use-latent-critic"], id="dqn with a latent critic"),
        pytest.param(WITH_DQN | FROM_TEACHERS, ["--recon-obj"], id="dqn from teachers"),
        pytest.param(WITH_VBPE, ["--latent-training"], id="vbpe individual"),
        pytest.param(WITH_VBPE | JOINT, ["--latent-training"], id="vbpe joint"),
        pytest.param(WITH_VBPE | LATENT, ["--recon-obj"], id="vbpe end to end"),
    ],
)
def test_is_refused_by_the_flag_at_fault(flags, at_fault, start):
    with pytest.raises(UserError, match=rf"({'|'.join(at_fault)})(?![\w-])"):
        start(flags)


@pytest.mark.parametrize(
    "flags",
    [*combinations(refused=False), pytest.param(WITH_PPO | FROM_TEACHERS, id="ppo from teachers")],
)
def test_trains_and_resumes_exactly(flags, start):
    trainer = start(flags)
    first = weights(trainer)
    for _ in range(3):
        trainer.update()
    saved = through_a_file(trainer.state_dict())
    trainer.update()
    assert weights(trainer).isfinite().all() and not torch.equal(weights(trainer), first)

    resumed = Trainer(Trained.from_state(saved, "saved").config, saved)
    resumed.update()
    assert torch.equal(weights(resumed), weights(trainer))
    assert resumed.setup.logger.take() == trainer.setup.logger.take()


SUPPORTED = [
    *(mode | network for mode in (JOINT, LATENT) for network in NETWORKS.values()),
    *(NETWORKS[name] for name in ("plain", "gru", "lstm", "cnn", "shared")),
    *(LATENT | latent | NETWORKS["lstm"] for latent in LATENTS),
    *(LATENT | SWITCHES[name] for name in SWITCHES if name not in ("q_head", "critic_warmup")),
    LATENT | {"use_latent_critic": False, "encoder_base": "tf", "pop_oldest_episode": True},
    LATENT | {"self_obs_mode": False, "self_action_mode": False},
]


@pytest.mark.parametrize("flags", SUPPORTED, ids=str)
def test_ppos_first_minibatch_sees_what_acting_saw(flags, start, monkeypatch):
    trainer = start(WITH_PPO | {"history_size": 3, "lr": 0.02} | flags)
    skip_steps(trainer.collector.env)
    gaps, loss = [], PPO_.loss

    def spy(self, out):
        batch = out.batch
        log_ratio = out.distribution.log_prob(batch["action"]) - batch["log_prob"]
        gaps.append(
            max(log_ratio.abs().max().item(), (out.value - batch["value"]).abs().max().item())
        )
        assert batch["valid"].all()
        return loss(self, out)

    monkeypatch.setattr(PPO_, "loss", spy)
    for _ in range(3):
        trainer.update()
    assert max(gaps[::2]) < 2e-5 and min(gaps[1::2]) > 1e-3
