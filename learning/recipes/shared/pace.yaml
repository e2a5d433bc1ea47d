# Latent and end to end, with the classification loss and the identification reward.
extends: [base, ../parts/latent.yaml]
auxiliary_policy_cls_coef: 1.0
policy_cls_reward_coef: 0.1
