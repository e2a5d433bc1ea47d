# PACE without its identification reward, paid for a first visit to a tower.
extends: pace
auxiliary_policy_cls_coef: 0.3
policy_cls_reward_coef: 0
