# Peers for --env-name pettingzoo:pettingzoo.classic.rps_v2, from the project's folder.
# Every pool has the same eight kinds of player, but no player is in two pools. A pool as a
# whole favours no move, so a fixed habit gains nothing: the agent must watch its peer.
train:
  - scripted: examples.rock_paper_scissors.players:favour
    kwargs: {move: rock, share: 0.9}
    kind: rock
  - scripted: examples.rock_paper_scissors.players:favour
    kwargs: {move: paper, share: 0.9}
    kind: paper
  - scripted: examples.rock_paper_scissors.players:favour
    kwargs: {move: scissors, share: 0.9}
    kind: scissors
  - scripted: examples.rock_paper_scissors.players:answer
    kwargs: {shift: 0, slips: 0.1}
    kind: copies
  - scripted: examples.rock_paper_scissors.players:answer
    kwargs: {shift: 1, slips: 0.1}
    kind: beats
  - scripted: examples.rock_paper_scissors.players:answer
    kwargs: {shift: 2, slips: 0.1}
    kind: yields
  - scripted: examples.rock_paper_scissors.players:cycle
    kwargs: {stride: 1, slips: 0.1}
    kind: forwards
  - scripted: examples.rock_paper_scissors.players:cycle
    kwargs: {stride: 2, slips: 0.1}
    kind: backwards
validation:
  - scripted: examples.rock_paper_scissors.players:favour
    kwargs: {move: rock, share: 0.85}
    kind: rock
  - scripted: examples.rock_paper_scissors.players:favour
    kwargs: {move: paper, share: 0.85}
    kind: paper
  - scripted: examples.rock_paper_scissors.players:favour
    kwargs: {move: scissors, share: 0.85}
    kind: scissors
  - scripted: examples.rock_paper_scissors.players:answer
    kwargs: {shift: 0, slips: 0.15}
    kind: copies
  - scripted: examples.rock_paper_scissors.players:answer
    kwargs: {shift: 1, slips: 0.15}
    kind: beats
  - scripted: examples.rock_paper_scissors.players:answer
    kwargs: {shift: 2, slips: 0.15}
    kind: yields
  - scripted: examples.rock_paper_scissors.players:cycle
    kwargs: {stride: 1, slips: 0.15}
    kind: forwards
  - scripted: examples.rock_paper_scissors.players:cycle
    kwargs: {stride: 2, slips: 0.15}
    kind: backwards
eval:
  - scripted: examples.rock_paper_scissors.players:favour
    kwargs: {move: rock, share: 0.8}
    kind: rock
  - scripted: examples.rock_paper_scissors.players:favour
    kwargs: {move: paper, share: 0.8}
    kind: paper
  - scripted: examples.rock_paper_scissors.players:favour
    kwargs: {move: scissors, share: 0.8}
    kind: scissors
  - scripted: examples.rock_paper_scissors.players:answer
    kwargs: {shift: 0, slips: 0.2}
    kind: copies
  - scripted: examples.rock_paper_scissors.players:answer
    kwargs: {shift: 1, slips: 0.2}
    kind: beats
  - scripted: examples.rock_paper_scissors.players:answer
    kwargs: {shift: 2, slips: 0.2}
    kind: yields
  - scripted: examples.rock_paper_scissors.players:cycle
    kwargs: {stride: 1, slips: 0.2}
    kind: forwards
  - scripted: examples.rock_paper_scissors.players:cycle
    kwargs: {stride: 2, slips: 0.2}
    kind: backwards
