from __future__ import annotations

from ..plugin_utils._convert import ConvertAction


class ActionModule(ConvertAction):
    pass
