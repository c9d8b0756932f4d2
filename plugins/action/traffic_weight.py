from __future__ import annotations

from ..modules.traffic_weight import MODULE
from ..plugin_utils._action import RolloutAction


class ActionModule(RolloutAction):
    module = MODULE
