---
galaxy_info:
  author: The progressive.delivery contributors
  description: Release a new version of a Kubernetes workload in stages.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
