# What every method shares on Leduc poker: the budget, the networks and the training aids.
extends: ../KuhnPoker/base.yaml
num_env_steps: 3M
num_processes: 196
peer_labels: kind
ent_coef_decay_steps: 100%
hidden_dims: [64, 64]
# With ReLU, the first updates can silence the whole encoder for good.
act_func: elu
lr: 4e-3
history_size: 50
pre_hidden_dims: [64, 32]
normalize_final_obs: true
# An exact value asks the policy about 144 states at every hand, and needs few periods.
eval_interval: 1M
validation_repeats: 1
eval_repeats: 8
