extends: ../shared/pace.yaml
has_rew_done: true
policy_cls_warmup_steps: 0.3M
policy_cls_reward_coef: 0.2
policy_cls_reward_mode: max_full
policy_cls_reward_decay_steps: 15M
