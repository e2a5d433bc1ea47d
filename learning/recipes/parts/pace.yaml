# PACE with the paper's identification reward, for a game whose reward it is known to fit.
extends: [base, latent.yaml]
auxiliary_policy_cls_coef: 1.0
policy_cls_reward_coef: 0.1
