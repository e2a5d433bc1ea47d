"""18 best responses at once against one joint policy: `python -m benchmarks.per_opponent_speed`."""

from benchmarks.measure import median_seconds, print_machine
from learning import Trainer, configure

if __name__ == "__main__":
    print_machine()
    paper = {"algo": "ppo", "hidden_dims": [128, 128], "act_func": "relu", "num_mini_batch": 18}
    paper |= {"num_processes": 72, "num_steps": 1000, "threads": 1, "cuda": False}
    trainers = {
        name: Trainer(configure("Overcooked", None, joint_training=name == "joint", **paper))
        for name in ("individual", "joint")
    }
    seconds = median_seconds({name: each.update for name, each in trainers.items()}, rounds=3)
    for name, trainer in trainers.items():
        print(f"{name}: {trainer.rollout_size / seconds[name]:,.0f} steps/s")
    print(f"individual runs at {seconds['joint'] / seconds['individual']:.2f} of the joint rate")
