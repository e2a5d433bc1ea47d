# The paper's settings. The history holds the peer's actions even when they are out of sight.
extends: ../parts/paper.yaml
num_env_steps: 30M
num_processes: 72
lr: 1e-3
entropy_coef: 0.03
num_epochs: 4
num_mini_batch: 18
max_grad_norm: 15
pre_hidden_dims: [128, 128]
post_hidden_dims: [128]
latent_dim: 128
train_pool_size: 18
eval_pool_size: 9
history_size: 5
history_full_size: 5
eval_episodes: 5
policy_cls_reward_coef: 0.2
policy_cls_reward_mode: max_full
policy_cls_warmup_steps: 1M
policy_cls_reward_decay_steps: 25M
player_id: 0
recipe_type: cross
