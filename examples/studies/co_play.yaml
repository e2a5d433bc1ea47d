# Training against a population, or by self-play? Add --pool-file with a population's pool.yaml.
env_name: Overcooked
recipes: [against_population.yaml, self_play.yaml]
seeds: [1, 2, 3]
