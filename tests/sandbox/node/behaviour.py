"""How a pod behaves, read from the words of its image tag and of an annotation."""

from __future__ import annotations

import dataclasses
import re

BEHAVIOUR_ANNOTATION = "sandbox.test/behaviour"
WORD = re.compile(
    r"(?P<flag>nopull|unready|crash|crashonce|deaf)"
    r"|(?P<name>errors|slow|start|crashafter|exit|evictafter|sync)(?P<number>\d+(\.\d+)?)"
)


@dataclasses.dataclass(frozen=True)
class Behaviour:
    """Each field after `version` is named like the word that sets it."""

    version: str
    errors: float = 0  # percent of answers that are 500
    slow: float = 0  # milliseconds before each answer
    start: float = 0.3  # seconds until ready
    crashafter: float | None = None  # seconds of being ready before each crash
    evictafter: float | None = None  # seconds of being ready before it passes its own storage limit
    sync: float = 60  # seconds between the kubelet's refreshes of its mounted configuration
    exit: float = 0  # a Job's pod's exit code
    crash: bool = False
    crashonce: bool = False
    deaf: bool = False  # it ignores SIGTERM
    nopull: bool = False
    unready: bool = False

    @classmethod
    def of(cls, pod: dict) -> Behaviour:
        name_and_tag = image_of(pod).partition("@")[0].rpartition("/")[2]
        version, *words = (name_and_tag.partition(":")[2] or "latest").split("-")
        words += re.split(r"[-,\s]+", pod["metadata"].get("annotations", {}).get(BEHAVIOUR_ANNOTATION, ""))
        settings = {}
        for match in filter(None, map(WORD.fullmatch, words)):
            settings[match["flag"] or match["name"]] = True if match["flag"] else float(match["number"])
        return cls(version, **settings)

    def without_answers(self) -> Behaviour:
        """The part that decides the container's life. The rest can change while it runs."""
        return dataclasses.replace(self, errors=0, slow=0, deaf=False)


def image_of(pod: dict) -> str:
    return pod["spec"]["containers"][0]["image"]
