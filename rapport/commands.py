"""What each command is for, and its short help. It is plain text, so that it needs no torch."""

from typing import NamedTuple


class Command(NamedTuple):
    module: str
    """Its `main(words)` does the work, and has the full list of flags."""
    purpose: str
    usage: str
    details: str


_PLUGIN = "  --plugin FILE|MODULE  import your own code first"
_AGENT = "An AGENT is a run folder, a checkpoint, or a shipped agent such as kuhn."
_JOBS = f"""\
  --run-dir DIR         gets runs and results; the same command continues
  --jobs N              runs at once; by default as many as the cores allow
  --ray ADDRESS         use a Ray cluster
  --dry-run             only list the runs
{_PLUGIN}"""

COMMANDS = {
    "train": Command(
        "train",
        "Train an agent, score it on held-out peers, and write a report.",
        "--env-name NAME [--recipe NAME|FILE] [flags]",
        f"""\
  --env-name NAME       a game from `rapport list`, or a Gymnasium id
  --recipe NAME|FILE    settings to start from; flags overrule them
  --run-dir DIR         the new run's folder; by default one under runs/
  --resume DIR          continue a run, with its own settings
  --num-env-steps N     how long to train, such as 3M
  --seed N              seed of the weights and the games
  --pool-file FILE      the peers to train, validate and evaluate against
  --multi-agent N       self-play, with this many seats
  --env-kwargs YAML     options for a Gymnasium or PettingZoo environment
  --init-from AGENT     start from these weights
  --num-processes N     environments that step together
  --lr N                learning rate
  --threads N           CPU threads
{_PLUGIN}""",
    ),
    "evaluate": Command(
        "evaluation.commands.run",
        "Score an agent against a pool of peers.",
        "AGENT [flags]",
        f"""\
{_AGENT}

  --pool NAME           eval (the held-out peers), validation or train
  --pool-file FILE      other peers
  --repeats N           periods against each peer set
  --episodes N          episodes in a period
  --deterministic       take the most likely action
  --json                print one JSON object
  --csv FILE            write every mean
{_PLUGIN}""",
    ),
    "report": Command(
        "evaluation.commands.report",
        "Write one HTML page about one or more runs.",
        "AGENT... [flags]",
        f"""\
{_AGENT}

  --out FILE            by default report.html
  --names NAME...       what to call the runs
  --repeats N           periods against each peer set
{_PLUGIN}""",
    ),
    "render": Command(
        "evaluation.commands.render",
        "Draw an agent's play as a GIF or a video.",
        "AGENT [flags]",
        f"""\
{_AGENT}

  --out FILE            a .gif or .mp4 file; by default replay.gif
  --peer N              the peer set to play with
  --live                show the play in a window
{_PLUGIN}""",
    ),
    "play": Command(
        "evaluation.commands.play",
        "Play with an agent in a browser, or run a study with people.",
        "[AGENT...] [flags]",
        f"""\
{_AGENT}
With none, the page offers the shipped ones.

  --study FILE          agents in a blinded order, with consent and questions
  --out DIR             gets the games and results; by default under runs/
  --speed N             steps a second; with 0 the game waits for each key
  --host ADDRESS        by default this machine only; any other needs a token
  --port N              by default 8642
  --token TEXT          the secret in the link; by default a random one
{_PLUGIN}""",
    ),
    "export": Command(
        "evaluation.commands.export",
        "Write an agent as ONNX or torch.export, to play without Rapport.",
        "AGENT [flags]",
        f"""\
{_AGENT}

  --out FILE            an .onnx or .pt2 file; by default agent.onnx
  --window N            the history keeps only this many episodes
  --seat N              the seat of a self-play agent
  --opponent N          the training peer, for per-opponent networks
{_PLUGIN}""",
    ),
    "list": Command(
        "evaluation.commands.listing",
        "List the games, the recipes and the shipped agents.",
        "[games|recipes|agents] [flags]",
        f"  --env-name NAME       only this environment's recipes\n{_PLUGIN}",
    ),
    "recipe": Command(
        "evaluation.commands.recipe",
        "Show the settings that a recipe resolves to.",
        "NAME|FILE [--env-name NAME] [flags]",
        f"""\
The output is a recipe file. Training flags apply as they would in a run.

  --env-name NAME       by default the file's, or else the main game
  --all                 also show the settings that keep their plain defaults
{_PLUGIN}""",
    ),
    "check": Command(
        "evaluation.commands.check",
        "Try a game: its faults, its speed, and whether its peers differ.",
        "--env-name NAME [flags]",
        f"""\
Exit status: 0 if all is well, 1 for problems, 2 if it cannot be played.

  --env-name NAME       the game, as for training
  --pool-file FILE      its peers
  --env-kwargs YAML     options for a Gymnasium or PettingZoo environment
  --steps N             steps against each peer set
{_PLUGIN}""",
    ),
    "clone": Command(
        "evaluation.commands.clone",
        "Turn recorded games of OvercookedAI into a peer for pool files.",
        "[--layout NAME] [flags]",
        f"""\
It reads what `rapport play` saved, or the human games of Carroll et al. (2019),
and runs no code of theirs.

  --layout NAME         by default cramped_room
  --games DIR           their folder; by default the overcooked-ai package's
  --half train|test     which half of the 2019 games
  --out FILE            by default clone.npz
  --epochs N            passes over the samples
{_PLUGIN}""",
    ),
    "study": Command(
        "experiments.commands.study",
        "Train and score every recipe, seed and grid point of a study file.",
        "FILE --run-dir DIR [flags]",
        f"""\
FILE is YAML with env_name, recipes and seeds, and optionally settings and grid.
Training flags overrule its settings.

{_JOBS}""",
    ),
    "population": Command(
        "experiments.commands.population",
        "Grow a pool of learned peers by self-play.",
        "--env-name NAME --run-dir DIR [flags]",
        f"""\
Training flags serve every run.

  --method NAME         train diverse members: fcp, mep, brdiv, comedi or hsp
  --members N           with --method, the members from each seed
  --recipe NAME|FILE    of every run; by default self_play
{_JOBS}""",
    ),
    "cross-play": Command(
        "experiments.commands.cross_play",
        "Play every agent against every peer set.",
        "AGENT... --run-dir DIR [flags]",
        f"""\
{_AGENT}
The folder of a study or a population stands for all its runs.

  --pool-file FILE      the peers; by default the agents' own held-out ones
  --repeats N           periods against each peer set
  --proximity           also train best responses, and compare with them
{_JOBS}""",
    ),
    "time-aware": Command(
        "experiments.commands.time_aware",
        "Train one policy that finishes a task on any schedule.",
        "--env-name NAME --run-dir DIR [flags]",
        f"""\
A training flag serves every stage in which it has an effect.

  --run-dir DIR         gets every stage; the same command continues
  --play DIR            watch a finished policy, and change its pace by the keys
{_PLUGIN}""",
    ),
    "vbpe": Command(
        "experiments.commands.vbpe",
        "Train best responses, then an agent that learns from them.",
        "--env-name NAME --run-dir DIR [flags]",
        f"""\
Training flags are the agent's. The game, seed and hardware serve both stages.

  --run-dir DIR         gets both stages; the same command continues
  --recipe NAME|FILE    the agent's; by default vbpe
  --best-response-recipe NAME|FILE
{_PLUGIN}""",
    ),
}
