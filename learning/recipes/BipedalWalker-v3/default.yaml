extends: base
num_env_steps: 999_424
num_steps: 256
num_mini_batch: 16
eval_interval: 200k
validation_repeats: 5
threads: 1
