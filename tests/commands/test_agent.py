import numpy as np
import pytest

from environment import UserError
from learning import load_agent
from learning.acting.player import Player
from tests.commands.runs import ADAPTING, LATENT, QUICK, SHORT, outside
from tests.outside_envs import Cue

MPE = (
    f"--env-name MPE --algo ppo --horizon 3 --train-pool-size 2 --num-processes 2 --num-steps 8 "
    f"{QUICK} --num-env-steps 16 --eval-interval 0"
)
RECURRENT = (
    "--joint-training --recurrent-policy --rnn-hidden-dim 8 --rnn-chunk-length 4 --history-size 3 "
    "--use-meta-episode --all-has-last-action --all-has-rew-done --all-has-all-time-steps"
)
ONE_UPDATE = "--num-env-steps 16 --eval-interval 0"


def peer_report(step, spec, row):
    """What a user who can see the peers would pass."""
    if not step.peers:
        return {}
    widths, sizes = [action.width for action in spec.peer_actions], list(spec.peer_obs_sizes)
    report = {"peer_action": [int(each.argmax()) for each in step.peers.action[row].split(widths)]}
    if step.peers.obs.shape[1] == sum(sizes):
        report["peer_obs"] = [each.numpy() for each in step.peers.obs[row].split(sizes)]
        report["final_peer_obs"] = [each.numpy() for each in step.peers.final_obs[row].split(sizes)]
    return report


@pytest.mark.parametrize(
    "flags", [f"{ADAPTING} --normalize-obs", RECURRENT, LATENT, f"{LATENT} --no-self-obs-mode"]
)
def test_an_agent_plays_as_one_row_of_the_batched_player(train, flags):
    agent = load_agent(train(MPE, flags, "--lr 0.05"))
    policy, task = agent.trained.policy, agent.trained.task()
    env = task.make(task.pools.eval, 3, period_episodes=3, watch=Player.watch(policy))
    player, seen = Player(policy, 3, tracks_value=True), env.observe()
    for _ in range(14):
        decision, obs = player.decide(seen, noisy=False), seen.obs[1].numpy()
        action = decision.distribution.mode()
        assert agent.value(obs) == pytest.approx(decision.value[1].item(), abs=1e-5)
        assert agent.act(obs, deterministic=True) == action[1].item()
        step = env.step(action)
        player.observe(decision, action, step)
        result = step.final.obs[1].numpy(), step.reward[1].item(), step.done[1].item()
        agent.observe(*result, **peer_report(step, task.spec, 1))
        if step.period_end[1]:
            agent.reset()
        seen = step.next


@pytest.mark.parametrize("flags", ["--reward-scale 0.1", "--normalize-reward --reward-scale 2"])
def test_values_are_in_the_environments_reward_units(train, flags):
    learning = "--gamma 0.5 --lr 0.02 --use-linear-lr-decay --num-epochs 4 --num-env-steps 1000"
    agent = load_agent(train(outside("Constant"), flags, learning, "--eval-interval 0"))
    assert agent.value([0]) == pytest.approx(1 / (1 - 0.5), rel=0.1)


def test_masks_are_obeyed_whether_given_or_observed(train):
    agent = load_agent(train(outside("Masked", "{source: observation}"), ONE_UPDATE))
    mask = np.isin(np.arange(1400), [7, 1300])
    assert {agent.act({"observation": [0]}, mask) for _ in range(30)} == {7, 1300}
    assert {agent.act({"observation": [0], "action_mask": mask}) for _ in range(30)} == {7, 1300}
    with pytest.raises(UserError, match="no legal action"):
        agent.act({"observation": [0]}, np.zeros(1400))
    with pytest.raises(UserError, match="3 entries, not 1400"):
        agent.act({"observation": [0]}, [1, 1, 1])


@pytest.mark.parametrize(
    ("observation", "action"),
    [
        ("discrete", "discrete"),
        ("tuple", "multi_binary"),
        ("dict", "box"),
        ("image", "multi_discrete"),
    ],
)
def test_observations_and_actions_are_the_environments_own(train, observation, action):
    line = outside("Cue", f"{{observation: {observation}, action: {action}}}")
    agent, env = load_agent(train(line, ONE_UPDATE)), Cue(observation, action)
    assert all(env.action_space.contains(agent.act(env.reset(seed=n)[0])) for n in range(10))


@pytest.mark.parametrize(
    ("flags", "given", "message"),
    [
        ("", {}, "privileged history: observe.. needs peer_action="),
        ("", {"peer_action": 2}, "not in that peer's action space"),
        ("--no-self-obs-mode", {"peer_action": 0}, "needs peer_obs="),
        ("--no-self-obs-mode", {"peer_action": 0, "peer_obs": [0] * 13}, "needs final_peer_obs="),
    ],
)
def test_privileged_history_says_what_is_missing(train, flags, given, message):
    agent = load_agent(train(SHORT, "--no-joint-training", LATENT, flags))
    agent.act(np.zeros(13))
    with pytest.raises(UserError, match=message):
        agent.observe(np.zeros(13), 0, True, **given)


def test_a_window_drops_old_episodes(train):
    run, values = train(SHORT, "--no-joint-training", ADAPTING), {}
    for window in (None, 2):
        for first_reward in (0, 5):
            agent = load_agent(run, window)
            for reward in (first_reward, 1):
                agent.act(np.ones(13), [1, 0])
                agent.observe(np.ones(13), reward, True)
            values[window, first_reward] = agent.value(np.ones(13))
    assert values[2, 0] == values[2, 5] and values[None, 0] != values[None, 5]


def test_misuse_is_explained(train):
    agent, obs = load_agent(train(SHORT, "--no-joint-training --all-has-last-action")), np.zeros(13)
    with pytest.raises(UserError, match="reset.opponent=K."):
        agent.act(obs)
    agent.reset(opponent=1)
    with pytest.raises(UserError, match="call act.. first"):
        agent.observe(obs, 0, False)
    with pytest.raises(UserError, match="of size 13"):
        agent.act(obs[:3])
    with pytest.raises(UserError, match="NaN"):
        agent.act(obs + np.nan)
    agent.act(obs)
    with pytest.raises(UserError, match="call observe.. after each act"):
        agent.act(obs)
