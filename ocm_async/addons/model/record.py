"""A placement's last good version, and the verdict that sends its members back to it.

Both are conditions of the placement's entry in the CMA's status. There they outlast a restart and
a `kubectl replace`, and no GitOps tool sees them as drift.
"""

import hashlib
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import orjson

from ocm_async.addons.model.revision import Wanted
from ocm_async.apis.addon import ClusterManagementAddOn
from ocm_async.apis.addon_configs import KNOWN_GOOD, ConfigId, InstallProgression
from ocm_async.apis.base.record import OUR_PREFIX
from ocm_async.apis.meta import Condition, find_condition
from ocm_async.text import abridged

ON_FAILURE = f"{OUR_PREFIX}on-rollout-failure"
RETRY = f"{OUR_PREFIX}retry-rollout"
ROLLED_BACK = "RolledBack"

_VERDICT = re.compile(r"(?P<text>.*) To try again: .*=(?P<code>(?P<version>\w+)-\w+) --overwrite")


class Verdict(NamedTuple):
    text: str  # from what, to what, and because of which clusters
    condition: Condition


def rolls_back(cma: ClusterManagementAddOn) -> bool:
    return cma.annotations.get(ON_FAILURE) == "rollback"


def known_good(stored: InstallProgression | None) -> Wanted | None:
    """The configs of the placement's last rollout that passed."""
    if stored is None:
        return None
    last = {each.id: each.known_good for each in stored.config_references}
    upstreams = {config: it.spec_hash for config, it in last.items() if it}
    progress = find_condition(stored.conditions, "Progressing")
    # Upstream's record is lost when a config gets a new name. Ours may be older than a handback.
    completed = progress and progress.reason == "Completed"
    if not completed and (ours := stored.recorded_as_good) is not None:
        return ours
    return upstreams if upstreams and len(upstreams) == len(last) else None


def known_good_condition(good: Wanted) -> Condition:
    return Condition(type=KNOWN_GOOD, status="True", reason="Completed", message=_encoded(good))


def obstacle(good: Wanted | None, hash_now: Callable[[ConfigId], str | None]) -> str:
    """Why there is no way back, if so. `hash_now` gives "" for what is gone, None if unknown."""
    if not good:
        return "no other version is recorded as good"
    for config, spec_hash in good.items():
        if (current := hash_now(config)) not in (None, spec_hash):
            return f"the last good {config} {'was edited in place' if current else 'is gone'}"
    return ""


def new_verdict(
    cma: ClusterManagementAddOn, failed: Wanted, good: Wanted, clusters: Collection[str]
) -> Condition:
    """Its code is tied to this version of the CMA, so that an old retry never lifts it."""
    code = f"{_digest(_encoded(failed))}-{_digest(f'{cma.uid} {cma.version}')[:6]}"
    message = (
        f"Rolled back from {_names(failed, good)} to {_names(good, failed)}, "
        f"since {abridged(sorted(clusters))} failed. "
        f"To try again: kubectl annotate clustermanagementaddon {cma.name} {RETRY}={code} "
        "--overwrite"
    )
    return Condition(type=ROLLED_BACK, status="True", reason="TooManyFailures", message=message)


def standing_verdict(
    cma: ClusterManagementAddOn, stored: InstallProgression | None, wanted: Wanted
) -> Verdict | None:
    """It ends when other configs are wanted, or when the user asks for a retry.

    A failed config that is deleted has no hash. That is no new version, so it ends nothing.
    """
    condition = find_condition(stored.conditions, ROLLED_BACK) if stored else None
    if not (stored and condition and (parts := _VERDICT.fullmatch(condition.message or ""))):
        return None
    same = parts["version"] == _digest(_encoded(wanted)) or (
        not all(wanted.values()) and wanted.keys() == {it.id for it in stored.config_references}
    )
    retried = parts["code"] == cma.annotations.get(RETRY)
    return Verdict(parts["text"], condition) if same and not retried else None


def _names(these: Wanted, others: Wanted) -> str:
    differing = [str(config) for config in these if others.get(config) != these[config]]
    return abridged(differing) or "fewer configs"


def _encoded(wanted: Wanted) -> str:
    return orjson.dumps([[*it.kind, *it.key, wanted[it]] for it in wanted]).decode()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
