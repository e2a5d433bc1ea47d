# PACE with its classification loss, but without its identification reward.
extends: pace
policy_cls_reward_coef: 0
