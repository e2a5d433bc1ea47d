# An embedding of the peer that is fitted in play, and a bandit that may fall back on a fixed policy.
extends: [base, ../parts/belief.yaml]
belief: gscu
latent_dim: 8
# The policy stops learning here.
ent_coef_decay_steps: 85%
