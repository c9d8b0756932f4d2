from __future__ import annotations

from ..modules.batch_partition import MODULE
from ..plugin_utils._action import RolloutAction


class ActionModule(RolloutAction):
    module = MODULE
