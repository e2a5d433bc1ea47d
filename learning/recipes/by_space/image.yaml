# For pictures of 36 pixels a side or more, where the environment has no recipe of its own.
joint_training: true
num_env_steps: 2M
num_processes: 8
num_steps: 128
num_epochs: 4
num_mini_batch: 4
lr: 2.5e-4
use_linear_lr_decay: true
use_gae: true
normalize_reward: true
validation_repeats: 8
picture_size: 96
hidden_channels: [32, 64, 64]
kernel_sizes: [8, 4, 3]
strides: [4, 2, 1]
hidden_dims: [256]
act_func: relu
share_actor_critic: true
