# Train with the clone of human players, and score with the held-out proxy, as PPO_BC does.
# It is meant to go on from a run of `self_play`, with --init-from.
extends: ../shared/no_history.yaml
partners: human
num_env_steps: 2.5M
num_processes: 128
num_steps: 64
lr: 1.5e-3
