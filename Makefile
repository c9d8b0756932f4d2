# Every target installs what it needs, under .venv and .cache. See docs/sandbox.md.

PYTHON ?= python3
ARGS ?=
WORKERS ?= 6

COLLECTION := .cache/ansible_collections/progressive/delivery
INSTALLER := .cache/installer/.installed
VENV := .venv/.installed
PROGRAMS := .cache/programs/.installed
BROWSER := .cache/browser/.installed
HAPROXY := .cache/haproxy/.installed
KUBERNETES_CORE := .cache/benchmark/.installed
FROM_CONDA_FORGE := .cache/installer/bin/python tests/sandbox/install.py
IN_SANDBOX := .venv/bin/python -m tests.sandbox run --
ON_REAL_NODE := .venv/bin/python -m tests.real_node run --

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.cache
# pip compiles nothing, as most of what it installs is never imported. Python must keep what it compiles instead.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup tools lint sanity unit integration test test-node soak demo simulate bench compatibility

setup: tools $(PROGRAMS) $(BROWSER) $(HAPROXY)

tools: $(VENV) | $(COLLECTION)

$(INSTALLER):
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet py-rattler==0.30.0
	touch $@

.cache/python/.installed $(PROGRAMS) $(BROWSER): .cache/%/.installed: tests/sandbox/packages/%.txt | $(INSTALLER)
	$(FROM_CONDA_FORGE) $(@D) < $<
	touch $@

$(HAPROXY): tests/sandbox/haproxy.py | $(VENV)
	.venv/bin/python -m tests.sandbox.haproxy
	touch $@

$(VENV): requirements-dev.txt .cache/python/.installed
	rm -rf .venv
	.cache/python/bin/python -m venv .venv
	.venv/bin/pip install --quiet --no-compile --requirement requirements-dev.txt
	touch $@

# Ansible finds a collection only under ansible_collections/<namespace>/<name>.
$(COLLECTION):
	mkdir -p $(@D)
	ln -sfn ../../.. $@

lint: tools
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --package ansible_collections.progressive.delivery.plugins
	PYTHONPATH=.cache .venv/bin/lint-imports --no-cache
	.venv/bin/ansible-lint

sanity: tools
	.ci/sanity $(ARGS)

unit: tools
	.venv/bin/pytest tests/unit tests/memory -n 2 -m "not soak" $(ARGS)

# The benchmark and the demo keep Ansible's defaults.
integration test-node soak: export ANSIBLE_CONFIG := $(CURDIR)/tests/sandbox/ansible.cfg

integration: setup
	$(IN_SANDBOX) pytest tests/integration -n $(WORKERS) --dist worksteal -m "not soak" $(ARGS)

# ARGS narrows only the integration tests.
test: setup
	$(MAKE) unit ARGS=
	$(MAKE) integration

# It needs root. `python -m tests.real_node check` says whether it can run.
test-node: tools $(PROGRAMS)
	.venv/bin/pytest tests/real_node
	$(ON_REAL_NODE) pytest tests/node -n $(WORKERS) --dist worksteal -m "not soak" $(ARGS)

soak: setup
	$(IN_SANDBOX) pytest tests/memory tests/integration -m soak -n 12 $(ARGS)

demo: tools $(PROGRAMS)
	$(IN_SANDBOX) env PYTHONPATH=.cache python -m tests.demo $(ARGS)

simulate: tools
	PYTHONPATH=.cache .venv/bin/python -m tests.simulation $(ARGS)

bench: tools $(PROGRAMS) $(KUBERNETES_CORE)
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
COMPATIBILITY_TESTS := $(addprefix tests/integration/,test_release.py test_role.py test_access.py test_secrecy.py \
	test_fleet.py test_output.py test_daily_work.py)

compatibility: $(STACKS:%=compatibility-%)

compatibility-%: setup .cache/stacks/%/bin/python
	.cache/stacks/$*/bin/python -m pip install --quiet --upgrade $(wordlist 2,9,$($*)) \
		aiohttp cryptography hypothesis pytest pytest-timeout pytest-xdist
	.cache/stacks/$*/bin/python -m pip freeze | grep -E '^(ansible-core|kubernetes)=='
	$(IN_SANDBOX) sh -c 'PATH="$(CURDIR)/.cache/stacks/$*/bin:$$PATH" pytest -n 2 "$$@"' sh $(COMPATIBILITY_TESTS) $(ARGS)

.PRECIOUS: .cache/stacks/%/bin/python
.cache/stacks/%/bin/python: | $(INSTALLER)
	printf '%s\n' 'python $(firstword $($*)).*' pip | $(FROM_CONDA_FORGE) .cache/stacks/$*
