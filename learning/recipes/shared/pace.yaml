# Latent, end to end, with the classification loss and the identification reward.
extends: [base, ../parts/latent.yaml]
auxiliary_policy_cls_coef: 1.0
