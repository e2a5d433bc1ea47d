# It departs from the paper for the reasons that Crane/time_punctual.yaml gives.
extends: [../shared/time_punctual.yaml, arm.yaml]
num_env_steps: 12M
num_steps: 128
num_mini_batch: 16
freeze_obs_normalizer: true
cost_gammas: 0.9
cost_penalties: 0.7
relative_mismatch: true
time_price: 500
time_ratio: [0.2, 1.1]
milestone_cost_price: 20
