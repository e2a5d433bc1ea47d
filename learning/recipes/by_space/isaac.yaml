# For Isaac tasks: thousands of environments on a GPU, and short rollouts.
joint_training: true
num_env_steps: 100M
num_processes: 4096
num_steps: 24
num_epochs: 5
num_mini_batch: 4
lr: 1e-3
adaptive_lr_kl: 0.016
max_grad_norm: 1
use_gae: true
entropy_coef: 0.005
hidden_dims: [256, 128, 64]
disable_clipped_value_loss: true
normalize_obs: true
normalize_reward: true
