# Twenty rollouts of four moves.
joint_training: true
num_env_steps: 1920
num_processes: 24
num_steps: 4
num_epochs: 1
num_mini_batch: 1
hidden_dims: [8]
lr: 0.03
eval_interval: 384
validation_repeats: 2
eval_repeats: 30
