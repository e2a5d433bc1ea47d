# The cooks share the floor and walk round an island, so they can get in each other's way.
map: |
  XXXXXXX
  X.....X
  X..X..X
  B..X..D
  X..X..X
  X.....X
  X.....X
  X.....X
  XXXXXXX
starts:
  - {x: 1..2, y: 1..4}
  - {x: 4..5, y: 6..7}
items:
  - {kind: plate, x: 3, y: 2..3}
  - {kind: lettuce, x: 0, y: 1..4}
  - {kind: tomato, x: 0, y: 1..4}
  - {kind: potato, x: 0, y: 1..4}
  - {kind: broccoli, x: 1..3, y: 0}
  - {kind: onion, x: 1..3, y: 0}
  - {kind: carrot, x: 1..3, y: 0}
  - {kind: onion, x: 3..5, y: 8}
  - {kind: carrot, x: 3..5, y: 8}
  - {kind: broccoli, x: 3..5, y: 8}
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
  - {y: 0..5}
  - {y: 6..8}
key_point: {y: 6..8}
pantry: {y: 8}
handover: {x: 3, y: 2..4}
