PYTHON ?= python3
BIN := .venv/bin
BUF := npx --yes @bufbuild/buf@1.76.0
PROTOS := $(wildcard protos/pathwood/v1/*.proto)

.PHONY: demo run test test-models test-faults test-install test-page test-http test-examples \
	lint format protos check-protos page check-page wheel bench

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable . --group test
	touch $@

.venv/linters: .venv/installed
	$(BIN)/python -m pip install --quiet --group lint
	touch $@

.venv/peers: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[peers]"
	touch $@

demo: .venv/installed
	$(BIN)/pathwood demo $(if $(PHOTOS),--photos "$(PHOTOS)")

run: .venv/installed
	$(BIN)/pathwood serve

test: .venv/installed
	$(BIN)/pytest

test-models test-faults test-install test-page test-http test-examples: test-%: .venv/installed
	$(BIN)/pytest -m $*

test-page: web/node_modules

lint: .venv/linters
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BUF) lint protos

format: .venv/linters
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# $(call generate,FOLDER) writes the Python code for the contracts under FOLDER, and their
# descriptors with the comments, which the code leaves out and the OpenAPI document needs.
generate = PATH="$(BIN):$$PATH" python -m grpc_tools.protoc -I protos \
	--python_out=$1 --grpc_python_out=$1 --mypy_out=quiet:$1 --mypy_grpc_out=quiet,only_sync:$1 \
	--include_source_info --descriptor_set_out=$1/pathwood/v1/contracts.binpb $(PROTOS)

protos: .venv/linters
	$(call generate,shared)

check-protos: .venv/linters
	rm -rf build/protos && mkdir -p build/protos/pathwood/v1
	$(call generate,build/protos)
	diff -r -x __init__.py -x __pycache__ build/protos/pathwood/v1 shared/pathwood/v1

web/node_modules: web/package-lock.json
	npm --prefix web ci
	touch $@

# The built page is committed, so that installing Pathwood needs no Node.
page: web/node_modules
	npm --prefix web run build

check-page: .venv/installed web/node_modules
	PATH="$(CURDIR)/$(BIN):$$PATH" npm --prefix web run check
	npm --prefix web run build -- --outDir ../build/page
	diff -rq build/page services/pathwood_services/gateway/static || { echo 'Run "make page"'; exit 1; }

wheel: .venv/installed
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

BENCHMARKS := feedback qdrant_check encoders siglip2_agreement harmonic_paper opf_paper ingest \
	tags_quality tags_service predicted_keywords segmentation segmentation_scale regions \
	index_speed service_scale pool_quality http_round page page_strokes

bench: .venv/peers
	$(if $(DATA),,$(error Give the data folder as DATA=folder; docs/results/README.md has its layout))
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py "$(DATA)" || exit; done
	$(BIN)/python benchmarks/regions.py "$(DATA)" --covered
	for name in opf_speed tags_speed forest clients; do $(BIN)/python benchmarks/$$name.py || exit; done
