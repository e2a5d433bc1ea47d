extends: ../parts/arm_plain.yaml
num_env_steps: 400k
advice_decay_steps: 400k
