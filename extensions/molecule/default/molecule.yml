---
# The role. The settings are in ../config.yml.
scenario:
  name: default
