extends: pace
has_rew_done: true
policy_cls_reward_decay_steps: 5M
