# For continuous actions, where the environment has no recipe of its own.
joint_training: true
num_env_steps: 1M
num_processes: 16
num_steps: 128
num_epochs: 10
num_mini_batch: 8
lr: 6e-4
use_linear_lr_decay: true
use_gae: true
entropy_coef: 0
log_std_init: -0.5
disable_clipped_value_loss: true
normalize_obs: true
normalize_reward: true
validation_repeats: 8
