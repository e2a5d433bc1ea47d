# What all of the crane's stages share.
num_processes: 256
num_steps: 32
num_epochs: 4
num_mini_batch: 8
act_func: relu
layer_norm: false
