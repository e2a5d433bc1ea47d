# Gaps that widen as each robot succeeds.
extends: default
scene: gaps
num_env_steps: 20M
# Control at 50 Hz, on physics at 200 Hz, which takes less than half the time of the usual 500.
timestep: 0.005
frame_skip: 4
# Episodes of 12 s, so that the curriculum hears of them soon.
horizon: 600
# With the usual 0.5, a scripted jump lasts only half as long.
action_scale: 0.8
entropy_coef: 0.002
# With the usual cost of a fall and the usual noise, it creeps and never reaches a gap.
fall_cost: 50
log_std_init: -1
rewarded_speed: 3
# The usual rate moves the policy too far in an update (a KL of 0.06), and the level stalls near 0.3.
adaptive_lr_kl: 0.015
use_linear_lr_decay: false
num_processes: 256
num_steps: 32
num_mini_batch: 4
hidden_dims: [256, 128]
# A point every 5 cm. The narrowest gap, at the lowest level, is 6 cm wide.
forward_profile: true
forward_points: [41, 1]
forward_window: [-0.4, 1.6, 1.5]
curriculum: true
curriculum_per_env: true
curriculum_start: 0.2
curriculum_min: 0.2
curriculum_hold: 1
curriculum_step: 0.1
eval_interval: 2M
validation_repeats: 32
eval_repeats: 100
