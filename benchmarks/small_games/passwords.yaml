# The same peers train, validate and score, so that the best score can be worked out.
train: &peers
  - {scripted: "benchmarks.small_games.passwords:answer", kwargs: {code: [0, 1, 2]}}
  - {scripted: "benchmarks.small_games.passwords:answer", kwargs: {code: [0, 2, 1]}}
  - {scripted: "benchmarks.small_games.passwords:answer", kwargs: {code: [1, 0, 2]}}
  - {scripted: "benchmarks.small_games.passwords:answer", kwargs: {code: [1, 2, 0]}}
  - {scripted: "benchmarks.small_games.passwords:answer", kwargs: {code: [2, 0, 1]}}
  - {scripted: "benchmarks.small_games.passwords:answer", kwargs: {code: [2, 1, 0]}}
eval: *peers
