"""The paper's settings and first weights, typed flag by flag, are `--recipe paper`."""

import pytest

import arguments
from learning import configure

COMMON = """--algo ppo --num-steps 1000 --use-gae --gamma 0.99 --gae-lambda 0.95 --eps 1e-8
--value-loss-coef 0.5 --latent-training --e2e-obj --deterministic-latent --use-latent-critic
--encoder-base mlp --agg-func mean --kl-coef 0 --hidden-dims 128 128 --act-func relu
--auxiliary-policy-cls-coef 1.0 --policy-cls-reward-type accuracy --self-obs-mode --use-meta-episode
--include-current-episode --history-use-episodes --step-mode --separate-history
--clear-history-on-full --merge-encoder-computation --fast-encoder --history-middle-sampling
--collect-peer-traj --collect-next-obs --tf-chunk-length 20 --use-dummy-vec-env
--weight-init paper"""
WIDE = """--lr 1e-3 --entropy-coef 0.03 --num-epochs 4 --max-grad-norm 15 --pre-hidden-dims 128 128
--post-hidden-dims 128 --latent-dim 128 --history-size 5 --history-full-size 5 --eval-episodes 5"""
OWN = {
    "KuhnPoker": """--num-env-steps 5000000 --num-processes 80 --lr 2e-4 --entropy-coef 5e-4
    --num-epochs 15 --num-mini-batch 12 --max-grad-norm 2 --pre-hidden-dims 64 64
    --post-hidden-dims 64 --latent-dim 64 --train-pool-size 40 --eval-pool-size 10
    --history-size 100 --history-full-size 100 --eval-episodes 100 --policy-cls-reward-coef 0.1
    --policy-cls-reward-mode full --policy-cls-warmup-steps 10000
    --policy-cls-reward-decay-steps 4000000""",
    "Overcooked": f"""{WIDE} --num-env-steps 30000000 --num_processes 72 --num-mini-batch 18
    --train-pool-size 18 --eval-pool-size 9 --policy-cls-reward-coef 0.2
    --policy-cls-reward-mode max_full --policy-cls-warmup-steps 1000000
    --policy-cls-reward-decay-steps 25000000 --player-id 0 --recipe-type cross""",
    "MPE": f"""{WIDE} --num-env-steps 15000000 --num-processes 64 --num-mini-batch 16
    --train-pool-size 16 --eval-pool-size 24 --policy-cls-reward-coef 0.1
    --policy-cls-reward-mode full --policy-cls-warmup-steps 500000
    --policy-cls-reward-decay-steps 15000000 --scenario simple_tag_multi_partial --num-agents 4
    --num-good-agents 2 --obs-radius 0.2 --horizon 50 --shaped-reward --collide-reward-once
    --watch-tower --separate-patterns --self-action-mode""",
}


@pytest.mark.parametrize("game", OWN)
def test_spelt_out_they_equal_the_recipe(game):
    request = arguments.parse(f"--env-name {game} {COMMON} {OWN[game]}".split())
    assert configure(**request.flags).to_dict() == configure(game, "paper").to_dict()
