extends: [../shared/time_fastest.yaml, arm.yaml]
critic_warmup_updates: 20
# A grasp rests on the small difference of two positions, which drifting statistics would shift.
freeze_obs_normalizer: true
