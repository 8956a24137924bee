PYTHON ?= python3
BIN := .venv/bin
# The oldest versions that the scripts declare. conda-forge has a CPU build of that torch, and PyPI does not.
OLDEST_CONDA := python=3.14 pytorch-cpu=2.10 numpy=2.3 pip
OLDEST_PIP := gymnasium==1.1.0 tyro==1.0.0 tqdm filelock hypothesis pytest pytest-xdist

EXPERIMENTS := overestimation n_step priorities importance_weights policy_gradient ddpg_parts

.PHONY: run test test-browser test-oldest gpu docs pictures figures scores speed

run: .venv/.base
	$(BIN)/python ddpg.py --env-id Pendulum-v1

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2

# The page's tests need no torch, which conftest.py would import.
test-browser: .venv/.browser
	$(BIN)/pytest --noconftest tests/test_browser.py

test-oldest: .venv-oldest/.ready
	.venv-oldest/bin/python -m pytest -n 2 -k "not companion" $(addprefix tests/test_,\
		dqn_maths.py per_maths.py ddpg_maths.py replay.py units.py editing.py runs.py own_environment.py)

gpu: .venv/.peers
	$(BIN)/python -c "import torch; torch.zeros(1, device='cuda')"
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks.speed --parts gpu
	$(BIN)/python -m docs.build

docs: .venv/.dev
	$(BIN)/python -m docs.build

pictures: docs .venv/.browser
	$(BIN)/python -m docs.page.browser
	rm -rf runs/pictures
	$(BIN)/python ddpg.py --env-id Pendulum-v1 --run-dir runs/pictures/pendulum
	$(BIN)/plainrl play runs/pictures/pendulum --episodes 1 --output docs/figures/pendulum.gif
	$(BIN)/plainrl launch --seeds 1 2 3 --runs-dir runs/pictures/four -- \
		dqn.py double_dqn.py nstep_dqn.py per_dqn.py --env-id Acrobot-v1
	cp runs/pictures/four/curves.png docs/figures/acrobot.png

figures: .venv/.dev
	for name in $(EXPERIMENTS); do $(BIN)/python -m experiments.$$name || exit 1; done

scores: .venv/.peers
	$(BIN)/python -m benchmarks.scores
	$(BIN)/python -m docs.build

speed: .venv/.peers
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m docs.build

.venv/.base: requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("$(PYTHON) is Python %d.%d, and plainrl needs \
	3.14 or later. Name another, as in: make PYTHON=python3.14" % sys.version_info[:2])'
	$(BIN)/python -c 'import sys, pip; sys.exit(sys.version_info < (3, 14))' 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -r requirements.txt
	touch $@

# Box2D has no wheel for Python 3.14, and its build finds swig only without isolation.
.venv/.dev: .venv/.base pyproject.toml
	$(BIN)/pip install swig setuptools
	. $(BIN)/activate && pip install --no-build-isolation box2d-py
	$(BIN)/pip install -r requirements.txt -e ".[dev]"
	touch $@

.venv/.browser: .venv/.dev
	$(BIN)/pip install -r requirements.txt -e ".[browser]"
	touch $@

.venv/.peers: .venv/.dev
	$(BIN)/pip install -r requirements.txt -e ".[peers]"
	touch $@

.venv-oldest/.ready: Makefile
	micromamba create --yes --quiet --prefix ./.venv-oldest --override-channels --channel conda-forge $(OLDEST_CONDA)
	.venv-oldest/bin/python -m pip install $(OLDEST_PIP)
	touch $@
