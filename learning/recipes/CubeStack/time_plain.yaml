extends: ../parts/arm_plain.yaml
num_env_steps: 1M
advice_decay_steps: 1M
