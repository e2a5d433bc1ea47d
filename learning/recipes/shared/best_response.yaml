# One policy for each training opponent, with the Q head that VBPE's value objective needs.
extends: base
joint_training: false
normalize_obs: false
normalize_reward: false
value_obj: true
