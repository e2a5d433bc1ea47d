# Our own method: learned teachers, gated imitation, a bonus for finding out, and strangers.
extends: [base, ../parts/rapport.yaml]
has_meta_time_step: true
agg_func: mean_max
latent_dim: 32
auxiliary_policy_cls_coef: 0.1
