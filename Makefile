# Each target sets up what it needs in .venv, with the pinned versions.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint tests/requirements.txt
PINS := pyproject.toml tests/requirements.txt
# Each process takes whole files, whose tests share servers. JOBS is the number of processes.
JOBS ?= logical
PYTEST = $(BIN)/pytest -n $(JOBS) --maxprocesses 8 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-system kernels lint clients kafka broker faults bench contract model pins

demo: .venv/with-inkgate
	$(BIN)/inkgate demo

# The tests that need nothing but Python.
test: .venv/with-test kernels
	$(PYTEST) -m "not system"

# The tests that need a broker, a browser or another program. `.ci/tools` installs those.
test-system: .venv/with-test kernels
	$(PYTEST) -m system

# Compiles the kernels once, where each of the tests' processes would compile them for itself.
kernels: .venv/with-inkgate
	$(BIN)/python -c "from inkgate_streams.warm_up import warm_up; warm_up()"

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Lints and builds the web and Java clients, whose tests skip until then. It needs npm and Maven.
clients:
	bash .ci/clients

# Installs Apache Kafka for the tests, and for `make broker`. It needs Maven and Java 17.
kafka:
	bash .ci/kafka

# A throw-away broker on 127.0.0.1:9092.
broker: .venv/with-test kafka
	$(BIN)/python -m tests.rig.broker

faults: .venv/with-test kafka
	$(BIN)/python -m tests.faults

bench: .venv/with-test .venv/with-bench kafka
	$(BIN)/python -m tests.benchmarks $(ONLY)

contract: .venv/with-inkgate
	$(BIN)/python -m inkgate_schemas.asyncapi schemas

model: .venv/with-inkgate
	$(BIN)/inkgate train $(INKGATE_TEST_DATA)/svc2004/Task2.zip --out core/inkgate_core/quality/model.json

# `make lint` installs uv.
PIN := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
pins:
	$(PIN) --all-extras --output-file tests/requirements.txt
	$(PIN) --constraint tests/requirements.txt --output-file deploy/requirements.txt

.venv/with-inkgate: $(PINS)
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/with-%: .venv/with-inkgate
	$(INSTALL) --editable '.[$*]'
	touch $@
