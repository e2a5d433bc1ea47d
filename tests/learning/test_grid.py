"""Every combination from the registries trains, resumes exactly, or is refused at the start."""

import io
import itertools
import random

import pytest
import torch

from environment import UserError
from learning import AGGREGATIONS, ALGORITHMS, ENCODERS, OBJECTIVES, PPO_, Trainer, checkpoint
from learning.trained import Trained
from tests.tiny_games import LATENT, skip_steps, trainer_for, weights

TEACHERS = "<teachers>"
MODES = {"individual": {}, "joint": {"joint_training": True}, "latent": LATENT}
MODES["latent with per-opponent critics"] = LATENT | {"use_latent_critic": False}
MODES["from best responses"] = LATENT | {"e2e_obj": False, "use_latent_critic": False}
MODES["from best responses"] |= {
    "recon_obj": True,
    "value_obj": True,
    "pretrained_policy_dir": TEACHERS,
}
NETWORKS = [
    {},
    {"recurrent_policy": True, "rnn_hidden_dim": 8, "rnn_chunk_length": 3},
    {"recurrent_policy": True, "rnn_hidden_dim": 8, "rnn_type": "lstm", "use_meta_episode": True},
    {"hidden_channels": [3], "kernel_sizes": [2], "all_has_last_action": True},
    {"share_actor_critic": True, "all_has_all_time_steps": True, "all_has_rew_done": True},
    {"normalize_obs": True, "normalize_reward": True},
    {"use_meta_episode": True, "pcgrad": True},
]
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
    "milestones": {"milestones": True, "score_window": 5},
}
NEED_ANOTHER_GAME = {"bounds", "curriculum", "distillation"}
QUICK = {
    "dqn": {
        "num_updates": 2,
        "mini_batch_size": 12,
        "buffer_size": 20,
        "target_update_period": 100,
    },
    "ppo": {"num_epochs": 1, "num_mini_batch": 2},
    "vbpe": {"num_epochs": 1, "num_mini_batch": 2},
}


def built_in(registry):
    return [name for name, part in registry.items() if part.__module__.startswith("learning.")]


def combinations():
    """Each algorithm and mode with each network and each objective, and random encoders."""
    draw = random.Random(0)
    learners = [name for name in built_in(ALGORITHMS) if name != "random"]
    switches = [SWITCHES[name] for name in built_in(OBJECTIVES) if name not in NEED_ANOTHER_GAME]
    for algo, (mode, base) in itertools.product(learners, MODES.items()):
        for extra in [*NETWORKS, *switches]:
            flags = {"algo": algo, "history_size": 3} | QUICK[algo] | base
            if base.get("latent_training"):
                flags |= draw.choice([{}, {"pop_oldest_episode": True}, {"sample_size": 1}])
                flags |= {} if "kl_coef" in extra else draw.choice(LATENTS)
                flags["encoder_base"] = draw.choice(built_in(ENCODERS))
                flags["agg_func"] = draw.choice(built_in(AGGREGATIONS))
            yield pytest.param(flags | extra, id=f"{algo}, {mode}, {' '.join(extra)}")


def through_a_file(state):
    content = io.BytesIO(checkpoint.serialise(state))
    return checkpoint._from_plain(torch.load(content, weights_only=True))


@pytest.mark.parametrize("flags", list(combinations()))
def test_trains_and_resumes_exactly_or_is_refused(flags, ragged_teachers):
    flags = {key: ragged_teachers if value == TEACHERS else value for key, value in flags.items()}
    try:
        trainer = trainer_for("Ragged", **flags)
    except UserError as refusal:
        assert "--" in str(refusal), "a refusal names a flag"
        return
    start = weights(trainer)
    for _ in range(3):
        trainer.update()
    saved = through_a_file(trainer.state_dict())
    trainer.update()
    assert weights(trainer).isfinite().all() and not torch.equal(weights(trainer), start)

    resumed = Trainer(Trained.from_state(saved, "saved").config, saved)
    resumed.update()
    assert torch.equal(weights(resumed), weights(trainer))
    assert resumed.setup.logger.take() == trainer.setup.logger.take()


SUPPORTED = [
    *({"algo": "ppo"} | mode | net for mode in (MODES["joint"], LATENT) for net in NETWORKS),
    *({"algo": "ppo"} | net for net in NETWORKS[:5]),
    *(LATENT | latent | NETWORKS[2] for latent in LATENTS),
    *(LATENT | SWITCHES[name] for name in SWITCHES if name not in ("q_head", "critic_warmup")),
    LATENT | {"use_latent_critic": False, "encoder_base": "tf", "pop_oldest_episode": True},
    LATENT | {"self_obs_mode": False, "self_action_mode": False},
]


@pytest.mark.parametrize("flags", SUPPORTED, ids=str)
def test_ppos_first_minibatch_sees_what_acting_saw(flags, ragged_teachers, monkeypatch):
    flags = {key: ragged_teachers if value == TEACHERS else value for key, value in flags.items()}
    trainer = trainer_for("Ragged", history_size=3, lr=0.02, **QUICK["ppo"] | flags)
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
