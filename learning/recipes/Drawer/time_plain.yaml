extends: ../parts/arm_plain.yaml
num_env_steps: 300k
advice_decay_steps: 300k
