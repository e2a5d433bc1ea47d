# Gaps that widen as each robot succeeds. A starting point, which has not been trained in full.
extends: default
scene: gaps
num_env_steps: 20M
# Control at 50 Hz, and episodes of 6 s so that the curriculum hears of them soon.
frame_skip: 10
horizon: 300
# With the usual 0.5, a scripted jump lasts only half as long.
action_scale: 0.8
entropy_coef: 0.002
# With the usual cost of a fall and the usual noise, it creeps and never reaches a gap.
fall_cost: 50
log_std_init: -1
rewarded_speed: 3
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
validation_repeats: 32
eval_repeats: 100
