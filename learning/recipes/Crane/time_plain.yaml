extends: [../shared/time_plain.yaml, ../parts/crane.yaml]
num_env_steps: 450k
lr: 2e-3
gamma: 0.97
entropy_coef: 0
