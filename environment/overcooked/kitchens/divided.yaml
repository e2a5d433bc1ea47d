# The kitchen of the PACE benchmark (arXiv 2402.02468). docs/games.md explains the keys.
# X counter, B cutting board, D delivery, . floor; x grows to the right and y downwards.
map: |
  XXXXXXX
  X..X..X
  X..X..X
  B..X..D
  X..X..X
  X..X..X
  X..X..X
  X..X..X
  X..X..X
  X..X..X
  X..X..X
  X..X..X
  XXXXXXX
starts:
  - {x: 1..2, y: 1..8}
  - {x: 4..5, y: 10..11}
items:
  - {kind: plate, x: 3, y: 2..4}
  - {kind: lettuce, x: [0, 3], y: 1..3}
  - {kind: tomato, x: [0, 3], y: 1..3}
  - {kind: potato, x: [0, 3], y: 1..3}
  - {kind: broccoli, x: [0, 3], y: 1..3}
  - {kind: onion, x: 1..2, y: 0}
  - {kind: carrot, x: 1..2, y: 0}
  - {kind: onion, x: 6, y: 9..11}
  - {kind: carrot, x: 6, y: 9..11}
  - {kind: broccoli, x: 6, y: 9..11}
recipes:
  - [potato, broccoli]
  - [lettuce, broccoli]
  - [potato, onion]
  - [potato, carrot]
  - [lettuce, carrot]
  - [lettuce, onion]
  - [tomato, carrot]
  - [tomato, onion]
  - [tomato, broccoli]
rewards: {delivery: 10, progress: 1, novelty: 0.5, step: -0.2}
horizon: 40
rooms:
  - {y: 0..8}
  - {y: 9..12}
key_point: {y: 9..12}
pantry: {x: 4..6}
handover: {x: 3}
