extends: [../shared/time_fastest.yaml, ../parts/arm.yaml]
critic_warmup_updates: 20
