# No advice, desire or key point: only the game's own reward.
extends: [base, ../parts/rapport.yaml]
desire_share: 0
advice_coef: 0
peer_labels: identity
num_env_steps: 20M
teacher_steps: 50%
max_teachers: 5
normalize_latent: true
auxiliary_policy_cls_coef: 0.3
reward_scale: 1
ent_coef_decay_steps: 100%
policy_cls_reward_coef: 3
