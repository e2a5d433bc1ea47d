# Both cooks learn.
multi_agent: 2
# Onion and tomato. Paid for any food, they settle for picking each one up and never deliver.
desire_id: 3
# Or the second cook stays by the pantry, where it never finds that it could deliver.
reward_terms: straying
reward_weights: -0.05
reward_weights_final: 0
reward_weight_steps: 1M
joint_training: true
num_env_steps: 1.5M
num_processes: 128
num_steps: 40
num_epochs: 2
num_mini_batch: 8
hidden_dims: [64, 64]
act_func: tanh
lr: 4e-3
lr_decay_steps: 2M
use_linear_lr_decay: true
use_gae: true
gamma: 0.98
gae_lambda: 0.9
entropy_coef: 0.05
ent_coef_final: 0.01
ent_coef_decay_steps: 1.5M
reward_scale: 0.3
max_grad_norm: 2
disable_clipped_value_loss: true
validation_repeats: 100
