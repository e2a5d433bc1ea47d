# Our own method, for any game with several training peers.
extends: [base, ../parts/rapport.yaml]
has_meta_time_step: true
agg_func: mean_max
latent_dim: 32
auxiliary_policy_cls_coef: 0.1
# At first the opening episode is for finding out and nothing else, or a far clue is never reached.
policy_cls_reward_coef: 30
policy_cls_reward_episodes: 1
policy_cls_reward_decay_steps: 40%
