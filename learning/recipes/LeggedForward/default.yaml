# A steady gait on flat ground. With no limit on the speed that pays, a fall is worth the risk.
extends: base
rewarded_speed: 2
tilt_cost: 20
# Otherwise it turns round, and runs backwards at a slant.
heading_cost: 10
sideways_cost: 1
