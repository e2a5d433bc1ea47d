# The rapport method itself, whatever the game's budget and networks. See docs/rapport.md.
extends: latent.yaml
teacher_steps: 45%
has_rew_done: true
normalize_token_reward: true
normalize_reward: true
auxiliary_policy_cls_coef: 1.0
policy_cls_warmup_steps: 5%
policy_cls_reward_coef: 2
policy_cls_reward_relative: true
policy_cls_reward_type: information
policy_cls_reward_mode: max_diff
policy_cls_reward_decay_steps: 80%
stranger_weight: 1
normalize_latent: true
