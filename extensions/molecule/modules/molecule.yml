---
# The hand-written playbook of docs/modules.md. The settings are in ../config.yml.
scenario:
  name: modules
