extends: ../parts/arm_plain.yaml
num_env_steps: 800k
advice_decay_steps: 800k
