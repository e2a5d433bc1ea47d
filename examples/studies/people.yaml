# rapport play --study examples/studies/people.yaml
title: Cooking and cards with a computer partner
consent: |
  You will play two short rounds, and answer three questions after each. It takes about five minutes.

  We keep the name that you type, your moves and your answers. You may stop at any time by closing this page.
agents:  # Its name in the CSV: a run folder, a checkpoint or a shipped agent.
  cook: overcooked
  card player: kuhn
episodes: 5
questions:
  - name: understood
    text: The agent worked out how I play.
    scale: 7
    low: strongly disagree
    high: strongly agree
  - name: again
    text: Would you play with it again?
    choices: [yes, no, not sure]
  - name: comment
    text: Is there anything that you want to add?
