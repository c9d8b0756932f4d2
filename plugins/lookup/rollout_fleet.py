# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: rollout_fleet
short_description: The hosts and the waves of the collection's playbooks (private)
version_added: 0.1.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
description:
  - Private to this collection's playbooks, and outside its promise of compatibility.
  - Reads the variables C(rollout_hosts), C(rollout_serial) and C(rollout_waves), and fails if no host matches.
options:
  _terms:
    description: V(hosts) for a play's C(hosts), V(waves) for its C(serial), or V(strategy).
    required: true
"""

EXAMPLES = r"""
- name: Release in waves
  hosts: "{{ query('progressive.delivery.rollout_fleet', 'hosts') }}"
  serial: "{{ query('progressive.delivery.rollout_fleet', 'waves') }}"
  roles:
    - progressive.delivery.rollout
"""

RETURN = r"""
_raw:
  description: Host patterns, the number of hosts in each wave, or the strategy's name.
  type: list
  elements: raw
"""

from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager, split_host_pattern
from ansible.plugins.lookup import LookupBase

from ..module_utils._errors import InvalidInput
from ..module_utils._input import values
from ..module_utils._input.waves import parse_waves, wave_sizes
from ..module_utils._input.yaml_text import plain
from ..module_utils._model.documents import Json
from ..plugin_utils._pace import slow_polling
from ..plugin_utils._run import Run
from ..plugin_utils._variables import PLAY_VARIABLES


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **kwargs: Any) -> list[Any]:
        try:
            given = {name: plain(self._templar.template(variables.get(name)), name) for name in PLAY_VARIABLES}
            patterns = _patterns(given["rollout_hosts"])
            hosts = self._count(patterns, variables)
            wanted = values.choice(terms[0], "rollout_fleet", ("hosts", "waves", "strategy"))
            if wanted == "hosts":
                return patterns
            if wanted == "strategy":  # under `free`, Ansible names a task only when it ends, after its progress
                slow_polling(hosts)
                return ["free" if hosts > 1 else "linear"]
            parse_waves(given["rollout_waves"])
            if not variables.get("__rollout_steered"):  # it was not known yet when the playbook chose its plays
                del given["rollout_waves"]
            Run().keep_play_variables([name for name, value in given.items() if not values.unset(value)])
            return wave_sizes(given["rollout_serial"], hosts, int(variables["ansible_forks"]))
        except InvalidInput as error:
            raise AnsibleError(str(error)) from None

    def _count(self, patterns: list[str], variables: Json) -> int:
        """Ansible itself would only warn of an empty play, and exit with 0."""
        inventory = InventoryManager(self._loader, parse=False)
        for group, hosts in variables["groups"].items():
            inventory.add_group(group)
            for host in hosts:
                inventory.add_host(host, group=group)
        limit = variables.get("ansible_limit")
        inventory.subset(limit)
        if matched := inventory.get_hosts(patterns):
            return len(matched)
        raise InvalidInput(
            f"rollout_hosts: no host matches {','.join(patterns)}{f' within the limit {limit}' if limit else ''}. "
            f"Check the inventory (-i), whose groups are: {', '.join(list(variables['groups'])[:20])}."
        )


def _patterns(value: Any) -> list[str]:
    if values.unset(value):
        return ["localhost"]
    entries = value if isinstance(value, list) else [value]
    return list(split_host_pattern([values.text(entry, "rollout_hosts") for entry in entries]))
