from __future__ import annotations

from ..plugin_utils._waves.action import WaveAction


class ActionModule(WaveAction):
    pass
