import pytest
import torch

from environment.adapters.importing import PLUGINS

SLOW = """
commands/test_agent.py::test_an_agent_plays_as_one_row
commands/test_agent.py::test_values_are_in
commands/test_inputs.py
commands/test_network_peer.py
commands/test_resume.py::test_four_updates
commands/test_run_folder.py
commands/test_stopping.py
commands/test_trackers.py
environment/test_adapter_actions.py::test_a_mixed_action_is_learned
environment/test_adapter_workers.py
environment/test_cards.py
environment/test_cards_oracle.py
environment/test_foraging_oracle.py
environment/test_isaac_commands.py
environment/test_legged_commands.py
environment/test_overcooked_ai_oracle.py
environment/test_pool_env.py::test_a_saved_state
environment/test_recordings.py
evaluation/test_emptied.py
evaluation/test_kuhn_values.py
evaluation/test_leduc_values.py
evaluation/test_play_page.py
evaluation/test_report.py
evaluation/test_report_page.py
evaluation/test_time_scores.py
experiments/
learning/test_constraints.py
learning/test_control_parts.py
learning/test_cuda.py
learning/test_encoder_forms.py::test_both_forms_and_their_gradients_equal_the_definition[{'encoder
learning/test_grid.py::test_ppos_first_minibatch
learning/test_grid.py::test_trains_and_resumes
learning/test_pictures.py
learning/test_pitfalls.py
learning/test_rapport.py
learning/test_self_play.py
learning/test_settings_take_effect.py
learning/test_solving.py
test_extending.py
test_manual.py
test_published.py
test_released.py::test_a_stored_study
"""
"""`make test-fast` leaves out the tests whose ids start with one of these."""

KEPT = """
commands/test_stopping.py::test_a_signal_saves_and
environment/test_adapter_workers.py::test_workers_do_not_change_results
evaluation/test_emptied.py::test_every_hand_of_kuhn
evaluation/test_kuhn_values.py::test_the_value_of_a_hand
evaluation/test_report.py::test_runs_can_be_renamed
experiments/test_comparison.py::test_known_answers
experiments/test_cross_play.py::test_proximity
experiments/test_population.py::test_the_peers_are_stages
experiments/test_study_files.py
experiments/test_time_aware_pipeline.py::test_a_flag_serves
learning/test_constraints.py::test_the_loss_by_hand
learning/test_control_parts.py::test_after_a_rollback
learning/test_grid.py::test_trains_and_resumes_exactly[dqn latent, plain]
learning/test_grid.py::test_trains_and_resumes_exactly[ppo latent, imitation]
learning/test_grid.py::test_trains_and_resumes_exactly[vbpe, plain]
learning/test_pictures.py::test_stacked_frames
learning/test_rapport.py::test_a_fresh_teacher
learning/test_self_play.py::test_a_step_of_the_game
learning/test_solving.py::test_only_the_history
"""
"""It keeps these all the same, so that every area has a test."""


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out by `make test-fast`")


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    slow, kept = (tuple(text.strip().splitlines()) for text in (SLOW, KEPT))
    for item in items:
        name = item.nodeid.removeprefix("tests/")
        if name.startswith(slow) and not name.startswith(kept):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def plugins_forgotten():
    """Spawned workers would import them, from folders that are gone."""
    before = PLUGINS.copy()
    yield
    PLUGINS[:] = before
