import numpy as np

import environment
from environment.overcooked.peer import ScriptedCook
from tests.conformance import recorded_episodes, recorded_pools
from tests.environment.tasks import ROW


def test_every_recorded_episode_replays_exactly():
    episodes = recorded_episodes("overcooked")
    assert len(episodes) == 120
    env = environment.parallel_env("Overcooked")
    for number, episode in enumerate(episodes):
        obs, _ = env.reset(options={"state": episode["state"]})
        peer = episode["peer"] and ScriptedCook(env.game, 1, [episode["peer"]], seed=number)
        for t, actions in enumerate(episode["actions"]):
            where = f"episode {number}, step {t}"
            np.testing.assert_allclose(
                list(obs.values()), episode["observations"][t], atol=1e-6, err_msg=where
            )
            if peer:
                assert peer.act(ROW)[0] == actions[1], where
            obs, reward, terminated, truncated, _ = env.step(dict(zip(env.agents, actions)))
            assert abs(reward["cook_0"] - episode["rewards"][t]) < 1e-6, where
            is_last = t == len(episode["actions"]) - 1
            assert terminated["cook_0"] == (is_last and episode["terminated"]), where
            assert truncated["cook_0"] == (is_last and not episode["terminated"]), where
        np.testing.assert_allclose(list(obs.values()), episode["observations"][-1], atol=1e-6)


def test_default_pools_are_the_papers():
    pools = environment.Task("Overcooked").pools
    for name, recorded in recorded_pools("Overcooked").items():
        assert [peer_set.peers[0].parameters for peer_set in getattr(pools, name)] == recorded
