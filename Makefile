# Needs only Python 3.11+ and make: uv is installed into .tools, the project into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --frozen
DATA ?= ../shared

.PHONY: setup demo kafka test lint bench

setup: $(UV)
	$(UV) sync --locked --quiet

demo: setup
	$(RUN) spanwatch serve --demo --open

# Apache Kafka, without which its tests are skipped. It needs Java 17 and Maven.
kafka:
	mvn -q -B -f tests/kafka_services/pom.xml dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/.tools/kafka"

test: setup
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(RUN) pytest -n 2 --dist worksteal

lint: setup
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) lint-imports --no-cache
	$(RUN) mypy

# It takes hours, on Linux with 8 GB of memory and 50 GB of disk. docs/benchmarks.md has the figures.
bench: setup kafka
	for name in monitor fleet serve on_kafka reading revisions disk console_pages views period_reports endurance recorder rating \
			derive derive_accuracy "analyses speed" "condition refresh" scale "commands $(DATA)"; do \
		set -- $$name; $(RUN) python benchmarks/$$1.py $$2 || exit; \
	done

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
