"""Overcooked and predator-prey, against the benchmark's recorded episodes and pools."""

import numpy as np

import environment
from environment.overcooked.peer import ScriptedCook
from environment.predator_prey.pools import peer_set
from tests.conformance import recorded_episodes, recorded_pools
from tests.environment.tasks import ROW, parameters


def replay(name, episodes, make_peers):
    """`make_peers(game, recorded, seed)` gives the scripted peers whose moves must match too."""
    env = environment.parallel_env(name)
    ego = env.possible_agents[0]
    for number, episode in enumerate(episodes):
        obs, _ = env.reset(options={"state": episode["state"]})
        peers = make_peers(env.game, episode["peer"], number)
        for t, actions in enumerate(episode["actions"]):
            where = f"episode {number}, step {t}"
            np.testing.assert_allclose(
                list(obs.values()), episode["observations"][t], atol=1e-6, err_msg=where
            )
            for peer in peers:
                assert peer.act(ROW)[0] == actions[peer.seat], where
            obs, reward, terminated, truncated, _ = env.step(dict(zip(env.agents, actions)))
            assert abs(reward[ego] - episode["rewards"][t]) < 1e-6, where
            is_last = t == len(episode["actions"]) - 1
            assert terminated[ego] == (is_last and episode["terminated"]), where
            assert truncated[ego] == (is_last and not episode["terminated"]), where
        np.testing.assert_allclose(list(obs.values()), episode["observations"][-1], atol=1e-6)


def test_every_overcooked_episode_replays_exactly():
    def cooks(game, recorded, seed):
        return [ScriptedCook(game, 1, [recorded], seed)] if recorded else []

    episodes = recorded_episodes("overcooked")
    assert len(episodes) == 120
    replay("Overcooked", episodes, cooks)


def test_every_predator_prey_episode_replays_exactly():
    def cast(game, recorded, seed):
        specs = enumerate(peer_set(**recorded).peers, 1)
        return [spec.player(game, seat, [spec.parameters], seed) for seat, spec in specs]

    episodes = recorded_episodes("predator_prey")
    assert len(episodes) == 30
    replay("MPE", episodes, cast)


def test_overcooked_has_the_papers_pools():
    pools = environment.Task("Overcooked").pools
    for name, recorded in recorded_pools("Overcooked").items():
        assert parameters(getattr(pools, name)) == recorded


def test_predator_prey_has_the_papers_pools():
    pools = environment.Task("MPE").pools
    for name, recorded in recorded_pools("MPE").items():
        assert getattr(pools, name) == [peer_set(**cast) for cast in recorded]
