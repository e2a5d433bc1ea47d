"""PPO against stable-baselines3's PPO: `python -m benchmarks.against_sb3` (needs .[mujoco]).

Both have two tanh networks of 64-64, the same batch and epochs, one thread, and their
environments in this process. Hopper normalises observations and rewards in both.
"""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from benchmarks.measure import median_seconds, print_machine
from learning import Trainer, configure

ENVS, STEPS, EPOCHS = 8, 256, 10


def compare(env_name: str, minibatch: int, normalise: bool) -> None:
    config = configure(
        env_name,
        algo="ppo",
        num_processes=ENVS,
        num_steps=STEPS,
        num_epochs=EPOCHS,
        num_mini_batch=ENVS * STEPS // minibatch,
        use_gae=True,
        entropy_coef=0,
        disable_clipped_value_loss=True,
        normalize_obs=normalise,
        normalize_reward=normalise,
        use_dummy_vec_env=True,
        threads=1,
        cuda=False,
    )
    ours, env = Trainer(config), make_vec_env(env_name, ENVS, seed=1)
    env = VecNormalize(env) if normalise else env
    theirs = PPO(
        "MlpPolicy", env, n_steps=STEPS, batch_size=minibatch, n_epochs=EPOCHS, device="cpu"
    )
    seconds = median_seconds(
        {
            "ours": ours.update,
            "theirs": lambda: theirs.learn(ENVS * STEPS, reset_num_timesteps=False),
        },
        rounds=5,
    )
    print(
        f"{env_name}, minibatches of {minibatch}: {ENVS * STEPS / seconds['ours']:,.0f} steps/s "
        f"against {ENVS * STEPS / seconds['theirs']:,.0f}, "
        f"{seconds['theirs'] / seconds['ours']:.2f} times"
    )


if __name__ == "__main__":
    print_machine()
    for size in (64, 256):
        compare("CartPole-v1", size, normalise=False)
        compare("Hopper-v5", size, normalise=True)
