from __future__ import annotations

from ..modules.canary_service import MODULE
from ..plugin_utils._action import RolloutAction


class ActionModule(RolloutAction):
    module = MODULE
