import numpy as np

import environment
from environment.predator_prey.pools import peer_set
from tests.conformance import recorded_episodes, recorded_pools
from tests.environment.tasks import ROW


def test_every_recorded_episode_replays_exactly():
    episodes = recorded_episodes("predator_prey")
    assert len(episodes) == 30
    env = environment.parallel_env("MPE")
    for number, episode in enumerate(episodes):
        obs, _ = env.reset(options={"state": episode["state"]})
        specs = enumerate(peer_set(**episode["peer"]).peers, 1)
        peers = [spec.player(env.game, seat, [spec.parameters], 0) for seat, spec in specs]
        for t, actions in enumerate(episode["actions"]):
            where = f"episode {number}, step {t}"
            np.testing.assert_allclose(
                list(obs.values()), episode["observations"][t], atol=1e-6, err_msg=where
            )
            assert [peer.act(ROW)[0] for peer in peers] == actions[1:], where
            obs, reward, terminated, truncated, _ = env.step(dict(zip(env.agents, actions)))
            assert abs(reward["predator_0"] - episode["rewards"][t]) < 1e-6, where
            is_last = t == len(episode["actions"]) - 1
            assert terminated["predator_0"] == (is_last and episode["terminated"]), where
            assert truncated["predator_0"] == (is_last and not episode["terminated"]), where
        np.testing.assert_allclose(list(obs.values()), episode["observations"][-1], atol=1e-6)


def test_default_pools_are_the_papers():
    pools = environment.Task("MPE").pools
    for name, recorded in recorded_pools("MPE").items():
        assert getattr(pools, name) == [peer_set(**cast) for cast in recorded]
