---
galaxy_info:
  author: The progressive.delivery contributors
  description: Private to the role rollout. The pause and verdict of a step.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
