# Our own method: learned teachers, gated imitation, a bonus for finding out, and strangers.
extends: [base, ../parts/rapport.yaml]
has_meta_time_step: true
normalize_obs: true
agg_func: mean_max
latent_dim: 32
