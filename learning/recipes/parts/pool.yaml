# What every method shares in a game with several training peers and no recipe of its own.
history_size: 5
num_env_steps: 4M
num_processes: 96
num_steps: 128
num_epochs: 2
num_mini_batch: 12
hidden_dims: [128, 128]
act_func: relu
lr: 3e-3
max_grad_norm: 2
gamma: 0.98
gae_lambda: 0.9
normalize_obs: true
normalize_final_obs: true
validation_repeats: 16
