# JaxMARL's stock IPPO workload, for comparing speed: a 520-64-64 tanh actor and critic, 16 kitchens
# of 128 steps, and 4 epochs of 4 minibatches. The rates and weights are the usual ones of PPO.
multi_agent: 2
joint_training: true
num_env_steps: 1M
num_processes: 16
num_steps: 128
num_epochs: 4
num_mini_batch: 4
hidden_dims: [64, 64]
act_func: tanh
lr: 2.5e-4
use_gae: true
gamma: 0.99
gae_lambda: 0.95
entropy_coef: 0.01
minibatch_advantage_norm: true
reward_terms: shaping
reward_weights: 1
reward_weights_final: 0
reward_weight_steps: 2.5M
