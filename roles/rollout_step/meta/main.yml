---
galaxy_info:
  author: The progressive.delivery contributors
  description: Private to the role rollout. One step of a release.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
