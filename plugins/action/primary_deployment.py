from __future__ import annotations

from ..modules.primary_deployment import MODULE
from ..plugin_utils._action import RolloutAction


class ActionModule(RolloutAction):
    module = MODULE
