from __future__ import annotations

from ..modules.rollout_conclude import MODULE
from ..plugin_utils._role_actions import ConcludingAction


class ActionModule(ConcludingAction):
    module = MODULE
