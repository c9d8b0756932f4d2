---
# For ansible-builder. The collection itself comes with the project, from collections/requirements.yml.
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner
  python:
    - kubernetes>=31
    - PyYAML>=5.4
  system:
    - git-core  # for a hook that commits
