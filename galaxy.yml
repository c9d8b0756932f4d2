---
namespace: progressive
name: delivery
version: 0.2.0
readme: README.md
description: Staged releases of ordinary Kubernetes workloads, with no controller and no CRD
authors:
  - The progressive.delivery contributors
license:
  - GPL-3.0-or-later
tags: [cloud, infrastructure, kubernetes, canary]
repository: ""  # the project has no public home yet
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - dist
  - extensions
  - pyproject.toml
  - requirements-dev.txt
  - tests
