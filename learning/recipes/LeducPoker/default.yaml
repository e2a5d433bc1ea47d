extends: pace
policy_cls_reward_coef: 0
