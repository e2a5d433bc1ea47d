# A best response to each of predator-prey's held-out peer sets, as a ceiling for the others.
extends: best_response
env_name: MPE
num_env_steps: 36M
num_processes: 480
num_mini_batch: 20
ent_coef_decay_steps: 100%
value_obj: false
visit_reward_coef: 0
pool_file:
  train:
    - built_in: eval 0
    - built_in: eval 1
    - built_in: eval 2
    - built_in: eval 3
    - built_in: eval 4
    - built_in: eval 5
    - built_in: eval 6
    - built_in: eval 7
    - built_in: eval 8
    - built_in: eval 9
    - built_in: eval 10
    - built_in: eval 11
    - built_in: eval 12
    - built_in: eval 13
    - built_in: eval 14
    - built_in: eval 15
    - built_in: eval 16
    - built_in: eval 17
    - built_in: eval 18
    - built_in: eval 19
    - built_in: eval 20
    - built_in: eval 21
    - built_in: eval 22
    - built_in: eval 23
  eval: [random]  # Best responses are scored with the peers that they trained with.
