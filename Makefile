# Every target installs what it needs, under .venv and .cache. See docs/sandbox.md.

PYTHON ?= python3
ARGS ?=

COLLECTION := .cache/ansible_collections/progressive/delivery
VENV := .venv/.installed
PROGRAMS := .cache/programs/.installed
IN_SANDBOX := .venv/bin/python -m tests.sandbox run --

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.cache

.PHONY: setup tools lint sanity unit test soak demo bench

setup: tools $(PROGRAMS)

tools: $(VENV) | $(COLLECTION)

$(VENV): requirements-dev.txt
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --requirement requirements-dev.txt
	touch $@

# Ansible finds a collection only under ansible_collections/<namespace>/<name>.
$(COLLECTION):
	mkdir -p $(@D)
	ln -sfn ../../.. $@

$(PROGRAMS): tests/sandbox/install.py | $(VENV)
	.venv/bin/python tests/sandbox/install.py $(@D)
	touch $@

lint: tools
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --package ansible_collections.progressive.delivery.plugins
	.venv/bin/ansible-lint

sanity: tools
	.ci/sanity $(ARGS)

unit: tools
	.venv/bin/pytest tests/unit $(ARGS)

# ARGS narrows the integration tests. Molecule runs only when nothing is narrowed.
test: setup
	.venv/bin/pytest tests/unit
	$(IN_SANDBOX) sh -c 'pytest tests/integration -n 3 -m "not soak" "$$@" $(if $(ARGS),,&& molecule test --all)' sh $(ARGS)

soak: setup
	$(IN_SANDBOX) pytest tests/integration -m soak $(ARGS)

demo: setup
	$(IN_SANDBOX) python -m tests.demo $(ARGS)

bench: setup
	$(IN_SANDBOX) python -m tests.benchmark $(ARGS)
