# What every method shares in a game with several training peers and no recipe of its own.
extends: by_space
num_env_steps: 2M
num_processes: 64
num_steps: 128
num_epochs: 3
num_mini_batch: 8
lr: 2e-3
max_grad_norm: 2
gae_lambda: 0.9
history_size: 5
