# A table of Q-values for each training opponent.
algo: dqn
num_env_steps: 2M
num_processes: 2000
num_steps: 10
buffer_size: 500
num_updates: 8
mini_batch_size: 20k
target_update_period: 20k
tabular_actor: true
lr: 0.03
use_linear_lr_decay: true
gamma: 1
max_grad_norm: 10
expl_eps_final: 0.5
expl_decay_steps: 1M
