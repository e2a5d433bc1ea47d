# For discrete actions and flat observations, where the environment has no recipe of its own.
joint_training: true
num_env_steps: 500k
num_processes: 16
num_steps: 128
num_epochs: 4
num_mini_batch: 8
lr: 1e-3
use_linear_lr_decay: true
use_gae: true
entropy_coef: 0.01
disable_clipped_value_loss: true
normalize_reward: true
