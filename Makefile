# Each target sets up what it needs in .venv, with the pinned versions.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint tests/requirements.txt
PINS := pyproject.toml tests/requirements.txt

.PHONY: demo test lint clients kafka broker faults bench contract model pins

demo: .venv/with-inkgate
	$(BIN)/inkgate demo

test: .venv/with-test
	$(BIN)/pytest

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

# Needs uv.
PIN := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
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
