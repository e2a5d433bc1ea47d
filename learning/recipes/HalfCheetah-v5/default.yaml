extends: base
num_env_steps: 999_424
hidden_dims: [128, 128]
act_func: relu
lr: 4e-4
gamma: 0.98
gae_lambda: 0.92
log_std_init: -1
eval_interval: 200k
validation_repeats: 5
threads: 1
