# Gaps that widen as the agent succeeds. A starting point: 2M steps reach level 0.3 at best.
extends: default
scene: gaps
forward_profile: true
forward_points: [21, 3]
forward_window: [-0.4, 1.6, 1.5]
rewarded_speed: 3
# Short episodes, so that the curriculum hears of them soon.
horizon: 600
curriculum: true
curriculum_start: 0.1
curriculum_success: 0.5
curriculum_hold: 3
curriculum_step: 0.1
score_window: 64
validation_repeats: 32
eval_repeats: 100
