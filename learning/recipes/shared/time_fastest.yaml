# Stage 2: as early a success as can be had. It needs --init-from.
extends: time_plain.yaml
time_mode: fastest
num_env_steps: 1.5M
curriculum: false
reset_critic: true
critic_warmup_updates: 50
