extends: [../shared/time_distil.yaml, ../parts/arm.yaml]
num_env_steps: 1M
lr: 1e-3
