# Both cooks learn, with one policy.
extends: ../shared/self_play.yaml
multi_agent: 2
num_env_steps: 300k
num_processes: 64
num_steps: 64
