# What all stages of Drawer, CubeStack and Pour share.
num_processes: 128
num_steps: 32
num_epochs: 4
num_mini_batch: 8
hidden_dims: [128, 128]
act_func: relu
layer_norm: false
action_dist: gaussian
log_std_init: -1
entropy_coef: 0
lr: 2e-4
