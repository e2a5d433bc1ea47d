# Gaps that widen from nothing as the agent succeeds.
extends: default
scene: gaps
forward_profile: true
forward_points: [17, 3]
forward_window: [-0.4, 1.2, 1.5]
rewarded_speed: 3
# Short episodes, so that the curriculum hears of them soon.
horizon: 600
num_env_steps: 6M
curriculum: true
curriculum_start: 0.1
curriculum_success: 0.6
curriculum_hold: 3
curriculum_step: 0.05
score_window: 100
validation_repeats: 32
eval_repeats: 200
