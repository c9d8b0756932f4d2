from __future__ import annotations

from ..modules.rollout_adopt import MODULE
from ..plugin_utils._role_actions import OpeningAction


class ActionModule(OpeningAction):
    module = MODULE
