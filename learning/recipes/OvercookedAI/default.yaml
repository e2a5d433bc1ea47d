extends: rapport
replaces: rapport
# With a made pool a teacher does no better for being told the peer, so the student gets every step.
teacher_steps: 0
policy_cls_warmup_steps: 0
policy_cls_reward_coef: 0
