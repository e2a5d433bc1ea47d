extends: ../shared/vbpe.yaml
num_env_steps: 2M
num_processes: 160
num_steps: 130
num_epochs: 1
num_mini_batch: 16
lr: 3e-3
# Teachers see the raw observation, so these are the networks for tokens that are not centred.
hidden_dims: [64, 64]
pre_hidden_dims: [64, 64]
act_after_agg: false
has_meta_time_step: false
