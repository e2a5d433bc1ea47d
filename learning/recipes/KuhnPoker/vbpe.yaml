extends: ../shared/vbpe.yaml
num_env_steps: 2M
num_processes: 160
num_steps: 130
num_epochs: 1
num_mini_batch: 16
lr: 3e-3
