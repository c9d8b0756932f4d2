"""The labels, annotations and names that the collection leaves in a cluster. All are part of the stored format."""

from __future__ import annotations

from .documents import Json, digest
from .kinds import Ref
from .selectors import of_labels

FORMAT = 2  # the newest that can be read
FIRST_FORMAT = 1  # of all that needs no newer one, so that earlier versions can still read it
FIELD_MANAGER = "progressive.delivery"
PREFIX = "progressive.delivery/"

OWNER = PREFIX + "owner"  # label on all that we create: the workload that it belongs to
PERSISTENT = PREFIX + "lasting"  # label on what we create that outlives the release
RECORD = PREFIX + "record"  # label on a record
SIDE = PREFIX + "side"  # label on the pods of a copy: the name of that copy
TWIN = PREFIX + "twin"  # label on a twin of a policy: the side that it is for
RELEASE = PREFIX + "release"  # label on a pod that was updated in place: the release's id
BATCH = PREFIX + "batch"  # and the number of its batch
NO_NEED_UPDATE = PREFIX + "no-need-update"  # label on a pod that a batched rollback leaves alone
FENCING_LABEL = PREFIX + "stamp"  # label whose only job is to move a resourceVersion
UNDO = PREFIX + "undo"  # annotation with the original values of the fields that we changed
COPY_OF = PREFIX + "copy-of"  # annotation on a twin, or a copy of a ConfigMap or Secret: the original's name
BACKUP_OF = PREFIX + "backup-of"  # the same on a backup
TO_CREATE = PREFIX + "to-create"  # annotation on a copy that has no original yet: the metadata to give that
TRACK = PREFIX + "track"  # the user's annotation on a ConfigMap or Secret: "false" keeps it out of releases
POLICY = PREFIX + "policy"  # the user's annotation on a workload: the ConfigMap with its policy
SETTINGS = PREFIX + "primary"  # annotation on a primary: how it was set up
COPIES = PREFIX + "copies"  # annotation on a primary's pods: the originals of the configuration that they use
ADOPTED = PREFIX + "adopted"  # label on the ConfigMap with a copy of another controller's resource
ADOPTING = PREFIX + "adopting"  # annotation on what an unfinished adoption has changed: that resource
HELD_MINIMUM = PREFIX + "held-minimum"  # annotation on an autoscaler during an adoption: its own minimum
CANARY_OF = PREFIX + "canary-of"  # annotation on a user's Service: the one for which it is lent as the canary

_LONGEST_NAME = 63


def suffixed(name: str, suffix: str, longest: int = _LONGEST_NAME) -> str:
    """`name-suffix`, shortened where needed so that it is valid both as a name and as a label value."""
    whole = f"{name}-{suffix}".lstrip("-")
    if len(whole) <= longest:
        return whole
    tail = f"-{digest(name, 6)}-{suffix}"
    return name[: longest - len(tail)].rstrip("-._") + tail


def owner_of(workload: Ref) -> str:
    """The value of the owner label. A Kruise StatefulSet may share its name with a native one."""
    kind = workload.kind
    product = "" if kind.group == "apps" else kind.group.split(".")[:2][-1]  # kruise, of apps.kruise.io
    return suffixed(workload.name, f"{product}-{kind.name.lower()}".lstrip("-"))


def made_for(workload: Ref) -> Json:
    """The selector of all that we have created for this workload."""
    return of_labels({OWNER: owner_of(workload)})
