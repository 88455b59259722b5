PYTHON ?= python3
# Any torch in the `torch` extra's range will do. This one is what CI tests.
TORCH ?= torch==2.13.0
WORKERS ?= 2
QUICK ?= 1
# The tutorials download the datasets that this folder lacks.
KERASGRAPH_DATA ?= $(realpath ../shared/data)

DEMO := .venv-demo
TEST := .venv-test
PYTEST := MPLBACKEND=agg $(TEST)/bin/python -m pytest -q -n $(WORKERS) --dist worksteal

.PHONY: demo test test-backends test-wheel test-tutorials test-full lint

demo: $(DEMO)/installed
	$(DEMO)/bin/kerasgraph demo

# All but the slow tests and those that need torch, on TensorFlow.
test: $(TEST)/installed
	KERAS_BACKEND=tensorflow $(PYTEST) -m "not (full or peer or slow)"

# The tests that depend on the backend on JAX and torch, and the rest of the others on TensorFlow.
# JAX's tests spend their time compiling, which the flag halves. torch's threads spin when workers share cores.
test-backends: $(TEST)/installed-backends
	KERAS_BACKEND=tensorflow $(PYTEST) -m "(peer or (slow and not contract)) and not full"
	KERAS_BACKEND=jax XLA_FLAGS=--xla_backend_optimization_level=0 $(PYTEST) -m "contract and not full"
	KERAS_BACKEND=torch OMP_NUM_THREADS=1 $(PYTEST) -m "contract and not full"

test-wheel:
	PYTHON=$(PYTHON) .ci/check-install wheel

# What CI leaves out: long runs, real checkpoints, several devices, the slow contracts on
# TensorFlow, which compiles them slowest, the tutorials, and installing from a git URL.
test-full: $(TEST)/installed-backends test-tutorials
	KERAS_BACKEND=tensorflow $(PYTEST) -m "full or (slow and contract)"
	PYTHON=$(PYTHON) .ci/check-install git

# At a reduced size. With `QUICK= NBMAKE=--overwrite`, at full size, storing their outputs.
# The first three variables keep other libraries' notices out of those.
test-tutorials: $(TEST)/installed-backends
	$(TEST)/bin/python -m pip install -q -e ".[tutorials]" nbmake
	TF_ENABLE_ONEDNN_OPTS=0 TF_CPP_MIN_LOG_LEVEL=3 PYTHONWARNINGS=ignore:IProgress \
		KERAS_BACKEND=jax KERASGRAPH_QUICK=$(QUICK) KERASGRAPH_DATA="$(KERASGRAPH_DATA)" \
		$(TEST)/bin/python -m pytest -q --nbmake --nbmake-timeout=900 $(NBMAKE) tutorials

lint: $(TEST)/installed
	$(TEST)/bin/ruff check .
	$(TEST)/bin/ruff format --check .
	$(TEST)/bin/mypy
	$(TEST)/bin/lint-imports

$(DEMO)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install -q -e .
	touch $@

# The tests compare with ogb's featurizer, which needs none of ogb's dependencies.
$(TEST)/installed: pyproject.toml
	$(PYTHON) -m venv $(TEST)
	$(TEST)/bin/python -m pip install -q -e ".[test,lint]"
	$(TEST)/bin/python -m pip install -q --no-deps ogb==1.3.6
	touch $@

$(TEST)/installed-backends: $(TEST)/installed
	$(TEST)/bin/python -m pip install -q -e ".[jax,torch,spektral,tfds]" "$(TORCH)" \
		"pytorch-optimizer>=4,<5" "transformers>=5,<6" "torch_geometric>=2.6,<3"
	touch $@
