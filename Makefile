# Every target installs what it needs, under .venv and .cache. See docs/sandbox.md.

PYTHON ?= python3
ARGS ?=

COLLECTION := .cache/ansible_collections/progressive/delivery
VENV := .venv/.installed
PROGRAMS := .cache/programs/.installed
KUBERNETES_CORE := .cache/benchmark/.installed
IN_SANDBOX := .venv/bin/python -m tests.sandbox run --

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.cache

.PHONY: setup tools lint sanity unit test soak demo simulate bench compatibility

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
	PYTHONPATH=.cache .venv/bin/lint-imports --no-cache
	.venv/bin/ansible-lint

sanity: tools
	.ci/sanity $(ARGS)

unit: tools
	.venv/bin/pytest tests/unit $(ARGS)

# ARGS narrows the integration tests. Molecule runs only when nothing is narrowed.
test: setup
	.venv/bin/pytest tests/unit
	$(IN_SANDBOX) sh -c 'pytest tests/integration -n 4 -m "not soak" "$$@" $(if $(ARGS),,&& molecule test --all)' sh $(ARGS)

soak: setup
	$(IN_SANDBOX) pytest tests/integration -m soak -n 12 $(ARGS)

demo: setup
	$(IN_SANDBOX) python -m tests.demo $(ARGS)

simulate: tools
	PYTHONPATH=.cache .venv/bin/python -m tests.simulation $(ARGS)

bench: setup $(KUBERNETES_CORE)
	$(IN_SANDBOX) env PYTHONPATH=.cache python -m tests.benchmark $(ARGS)

# The benchmark's rival comes in PyPI's `ansible` package.
$(KUBERNETES_CORE): | $(VENV)
	.venv/bin/pip install --quiet --no-deps --no-compile --upgrade --target $(@D) ansible==12.3.0
	touch $@

# Each stack is a Python version, then pip's requirements. `make compatibility STACKS=oldest` runs one.
STACKS ?= oldest middle newest
oldest := 3.10 'ansible-core==2.16.*' 'kubernetes==31.*'
middle := 3.12 'ansible-core==2.20.*' 'kubernetes==36.*'
newest := 3.13 ansible-core kubernetes
COMPATIBILITY_TESTS := $(addprefix tests/integration/,test_release.py test_role.py test_access.py test_secrecy.py test_fleet.py)

compatibility: $(STACKS:%=compatibility-%)

compatibility-%: setup .cache/stacks/%/bin/python
	.cache/stacks/$*/bin/python -m pip install --quiet --upgrade $(wordlist 2,9,$($*)) \
		aiohttp cryptography hypothesis pytest pytest-timeout pytest-xdist
	.cache/stacks/$*/bin/python -m pip freeze | grep -E '^(ansible-core|kubernetes)=='
	$(IN_SANDBOX) sh -c 'PATH="$(CURDIR)/.cache/stacks/$*/bin:$$PATH" pytest -n 2 "$$@"' sh $(COMPATIBILITY_TESTS) $(ARGS)

.PRECIOUS: .cache/stacks/%/bin/python
.cache/stacks/%/bin/python: | $(VENV)
	.venv/bin/python tests/sandbox/install.py .cache/stacks/$* 'python $(firstword $($*)).*' pip
