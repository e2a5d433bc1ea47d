extends: ../parts/pace.yaml
has_rew_done: true
policy_cls_warmup_steps: 0.3M
# Paid at once for what a look or a trial reveals, so that the step that earned it gets the credit.
policy_cls_reward_coef: 40
policy_cls_reward_mode: max_diff
policy_cls_reward_decay_steps: 5M
