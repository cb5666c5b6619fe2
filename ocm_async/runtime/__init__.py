"""The controller runtime: informers, work queues, writes and leader election.

A controller imports from here, and from no module below. A `Controller` names the `Source`s that it
watches and has one reconcile function. The runtime fills a cache for each source, turns changes
into keys, and calls the function with a `Context` for each key. The function reads the caches and
states what should be true, as intents: `Present`, `Edit`, `Update` and `Absent`. The runtime makes
the writes, and retries what fails.

The folders are private: `cache` reads, `loop` schedules, `write` writes, and `process` runs them.
Throughout, a *term* is the time for which this replica holds the leader election Lease.
"""

from ocm_async.kube.errors import (
    ApiError,
    ConfigError,
    Conflict,
    Failure,
    Forbidden,
    NamespaceTerminating,
    ServerError,
    Throttled,
    Unavailable,
)
from ocm_async.kube.transport import impersonating
from ocm_async.runtime.background import Background
from ocm_async.runtime.cache.cluster import Cluster
from ocm_async.runtime.cache.informer import Informer
from ocm_async.runtime.cache.store import Listing, Store
from ocm_async.runtime.conditions import FailureMessages, report_failure, set_conditions
from ocm_async.runtime.context import Context
from ocm_async.runtime.controller import Controller
from ocm_async.runtime.intents import (
    Absent,
    Action,
    Edit,
    Occupied,
    Outcome,
    Paused,
    Present,
    Result,
    Terminal,
    Update,
    merged,
)
from ocm_async.runtime.other_manager import OtherManager
from ocm_async.runtime.pacing import paced, wait_for_turn
from ocm_async.runtime.rights import Right, as_rules, may
from ocm_async.runtime.rounds import Priority, note_priority
from ocm_async.runtime.settings import DEFAULT_NAMESPACE, Flags, NamespaceName, Seconds
from ocm_async.runtime.source import Source
from ocm_async.runtime.state import Freshness, StateGauge
from ocm_async.runtime.subject import Ref, Subject
from ocm_async.runtime.watches import Caches, Watch, changes_in, no_keys

__all__ = [
    "DEFAULT_NAMESPACE",
    "Absent",
    "Action",
    "ApiError",
    "Background",
    "Caches",
    "Cluster",
    "ConfigError",
    "Conflict",
    "Context",
    "Controller",
    "Edit",
    "Failure",
    "FailureMessages",
    "Flags",
    "Forbidden",
    "Freshness",
    "Informer",
    "Listing",
    "NamespaceName",
    "NamespaceTerminating",
    "Occupied",
    "OtherManager",
    "Outcome",
    "Paused",
    "Present",
    "Priority",
    "Ref",
    "Result",
    "Right",
    "Seconds",
    "ServerError",
    "Source",
    "StateGauge",
    "Store",
    "Subject",
    "Terminal",
    "Throttled",
    "Unavailable",
    "Update",
    "Watch",
    "as_rules",
    "changes_in",
    "impersonating",
    "may",
    "merged",
    "no_keys",
    "note_priority",
    "paced",
    "report_failure",
    "set_conditions",
    "wait_for_turn",
]
