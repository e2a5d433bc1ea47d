# Sixty rollouts of one move.
num_env_steps: 15360
num_processes: 256
num_steps: 1
num_epochs: 1
num_mini_batch: 1
hidden_dims: [8]
lr: 0.01
eval_interval: 0
eval_repeats: 200
