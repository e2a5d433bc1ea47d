# Both cooks learn, with one policy.
extends: ../shared/self_play.yaml
multi_agent: 2
num_env_steps: 1.5M
num_processes: 64
num_steps: 64
