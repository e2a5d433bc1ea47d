extends: [../shared/time_fastest.yaml, ../parts/crane.yaml]
num_env_steps: 800k
critic_warmup_updates: 10
