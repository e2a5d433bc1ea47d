extends: [../shared/time_punctual.yaml, ../parts/crane.yaml]
num_env_steps: 3M
milestone_cost_price: 20
