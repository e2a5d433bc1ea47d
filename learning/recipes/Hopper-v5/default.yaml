extends: base
num_env_steps: 999_424
eval_interval: 200k
validation_repeats: 5
threads: 1
