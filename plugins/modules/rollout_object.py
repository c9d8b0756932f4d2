#!/usr/bin/python
# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_object
short_description: Private. Read an object that another tool's resource refers to
version_added: 0.2.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
extends_documentation_fragment:
  - progressive.delivery._options
description:
  - Private to the role C(progressive.delivery.rollout). It may change or go in any release.
options:
  object:
    description: Its kind, namespace and name.
    type: raw
"""

EXAMPLES = r"""
- name: Called by the role only
  progressive.delivery.rollout_object:
    namespace: shop
"""

RETURN = r"""

"""

from ..module_utils._commands import rollout_object
from ..module_utils._commands.module import Module, raw

MODULE = Module(rollout_object.run, raw("object"))


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
