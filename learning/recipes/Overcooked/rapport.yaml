# From the game's own reward: no advice, desire, key point or names of dishes.
extends: [base, ../parts/rapport.yaml]
desire_share: 0
advice_coef: 0
peer_labels: identity
reward_scale: 1
num_env_steps: 18M
ent_coef_decay_steps: 100%
# A teacher masters only some of the nine dishes, and the first may not have one to hand over.
teacher_steps: 50%
max_teachers: 5
teacher_handover: false
# The dishes that the student learns last would be left half learned.
imitation_decay_steps: 100%
# A heavier classifier fills z with the training cooks' habits, which no stranger shares.
auxiliary_policy_cls_coef: 0.1
policy_cls_reward_coef: 10
policy_cls_reward_episodes: 1
