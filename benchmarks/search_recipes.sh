#!/usr/bin/env bash
# Candidates for the recipes. Those for LunarLanderContinuous and for DDPG on Hopper all miss the project's targets.
set -euo pipefail

# Acrobot's recipe is all of these but the target interval. Leaving out any other costs a point or more.
flags=("learning-rate 0.01" "gamma 0.99" "buffer-size 100000" "train-frequency 2" "target-network-frequency 200"
    "end-e 0.05" "exploration-fraction 0.02")
all="${flags[*]}"
candidates=("$all")
for flag in "${flags[@]}"; do candidates+=("${all/$flag/}"); done
python -m benchmarks.search dqn --envs Acrobot-v1 --seeds 6 --candidates "${candidates[@]}"

# MountainCar's first is its recipe. The second is a little worse, and the third is no better.
shared="target-network-frequency 200 exploration-fraction 0.01"
python -m benchmarks.search dqn --envs MountainCar-v0 --seeds 5 --candidates \
    "$shared gamma 0.98" "$shared" "$shared gamma 0.98 buffer-size 30000 end-e 0.01"

white="noise-reversion 1 exploration-noise 0.4"

# The first of these four leads, but on the reported seeds it does worse than the defaults.
shared="train-frequency 4 hidden-sizes 128 128"
python -m benchmarks.search ddpg --envs LunarLanderContinuous-v3 --seeds 4 --candidates \
    "$shared $white gamma 0.99 learning-rate 0.003 actor-learning-rate 0.0005" \
    "$shared $white gamma 0.99 actor-learning-rate 0.001 buffer-size 50000" \
    "$shared gamma 0.99 actor-learning-rate 0.0005" \
    "$shared noise-reversion 1 exploration-noise 0.25 no-vary-noise gamma 0.985 learning-rate 0.005 actor-learning-rate 0.0003 buffer-size 50000"

# In each of these, at least one seed ends under 140.
base="$white gamma 0.99 tau 0.05 buffer-size 300000 learning-rate 0.005"
python -m benchmarks.search ddpg --envs LunarLanderContinuous-v3 --seeds 4 --candidates \
    "$base" "$base actor-learning-rate 0.0004" "$base no-normalize" \
    "$base hidden-sizes 128 128 batch-size 256 train-frequency 3 tau 0.1"

# The slow learners, which are the last three of these, seldom land.
fast="train-frequency 2 hidden-sizes 128 128 learning-rate 0.005"
slow="$shared noise-reversion 1 exploration-noise 0.5 buffer-size 300000 learning-rate 0.002"
python -m benchmarks.search ddpg --envs LunarLanderContinuous-v3 --seeds 2 --candidates \
    "gamma 0.99 tau 0.1 buffer-size 300000 learning-rate 0.005 actor-learning-rate 0.0005" \
    "$fast $white actor-learning-rate 0.001" \
    "$fast $white actor-learning-rate 0.001 gamma 0.985" \
    "$fast $white actor-learning-rate 0.001 gamma 0.985 tau 0.01" \
    "$fast noise-reversion 0.3 exploration-noise 0.3 actor-learning-rate 0.001 gamma 0.985" \
    "$fast $white actor-learning-rate 0.0005 gamma 0.985 buffer-size 50000 no-normalize" \
    "$slow gamma 0.995 actor-learning-rate 0.0003" \
    "$slow gamma 0.99 actor-learning-rate 0.0001" \
    "$slow gamma 0.99 actor-learning-rate 0.0005 no-layer-norm"

# Hopper's first is its recipe. A final score is mostly luck, so judge these by the later evaluations in metrics.csv.
# Shorter runs tell little, because the hopper seldom gets far before step 400,000.
shared="train-frequency 2 hidden-sizes 128 128 buffer-size 1000000 learning-starts 10000 eval-frequency 50000 eval-episodes 10"
plain="gamma 0.99 noise-reversion 1 no-vary-noise no-normalize no-layer-norm"
python -m benchmarks.search ddpg --envs Hopper-v5 --seeds 1 --candidates \
    "$shared $plain learning-rate 0.001 actor-learning-rate 0.0003 tau 0.005 batch-size 256 learning-starts 5000" \
    "$shared $white gamma 0.99 learning-rate 0.002 actor-learning-rate 0.0003 tau 0.01" \
    "$shared $white gamma 0.99 learning-rate 0.001 actor-learning-rate 0.0001 tau 0.005" \
    "$shared noise-reversion 1 gamma 0.995 learning-rate 0.001 actor-learning-rate 0.0003 tau 0.01"

# TD3's first is the one that scores.py runs, there with a batch of 100. It passes 3,000 within 300,000 steps.
# The second learns far more slowly, at least without the diff's random first actions, which is how it was tried.
shared="$plain hidden-sizes 128 128 buffer-size 1000000 learning-starts 10000 learning-rate 0.001 tau 0.005"
python -m benchmarks.search td3 --envs Hopper-v5 --seeds 1 --candidates \
    "$shared actor-learning-rate 0.0005 exploration-noise 0.15" \
    "$shared actor-learning-rate 0.0003 batch-size 256 train-frequency 2"
