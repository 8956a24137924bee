#!/usr/bin/env bash
# Candidates for two of DDPG's recipes. Hopper's first is its recipe. LunarLanderContinuous's first leads here, but on
# the reported seeds it does worse than the defaults.
set -euo pipefail

shared="train-frequency 4 hidden-sizes 128 128"
white="noise-reversion 1 exploration-noise 0.4"
python -m benchmarks.search ddpg --envs LunarLanderContinuous-v3 --seeds 4 --candidates \
    "$shared $white gamma 0.99 learning-rate 0.003 actor-learning-rate 0.0005" \
    "$shared $white gamma 0.99 actor-learning-rate 0.001 buffer-size 50000" \
    "$shared gamma 0.99 actor-learning-rate 0.0005" \
    "$shared noise-reversion 1 exploration-noise 0.25 no-vary-noise gamma 0.985 learning-rate 0.005 actor-learning-rate 0.0003 buffer-size 50000"

# Hopper's final score is mostly luck, so judge these by the later evaluations in metrics.csv.
shared="train-frequency 2 hidden-sizes 128 128 buffer-size 1000000 learning-starts 10000 eval-frequency 50000 eval-episodes 10"
python -m benchmarks.search ddpg --envs Hopper-v5 --seeds 1 --candidates \
    "$shared $white gamma 0.99 learning-rate 0.002 actor-learning-rate 0.0003 tau 0.01" \
    "$shared $white gamma 0.99 learning-rate 0.001 actor-learning-rate 0.0001 tau 0.005" \
    "$shared noise-reversion 1 gamma 0.995 learning-rate 0.001 actor-learning-rate 0.0003 tau 0.01"
