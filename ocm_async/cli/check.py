"""`ocm-async check`"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

import yaml
from cyclopts import Parameter

from ocm_async.apis.addon import GROUP
from ocm_async.cli.loop import run_until_signal
from ocm_async.cli.options import CommonOptions, flags
from ocm_async.cli.output import INTERRUPTED, PROBLEMS, Line, show
from ocm_async.reports.hand_back import inspect_hand_back
from ocm_async.reports.preflight import Finding, Preflight, inspect_cluster
from ocm_async.reports.takeover import Concerns, Takeover
from ocm_async.runtime.process.logs import LogSettings, configure_logging
from ocm_async.runtime.rights import Right, as_rules
from ocm_async.runtime.settings import LeaseSettings
from ocm_async.text import abridged

_INDENT = " " * 6
_MOST_CONCERNS = 12
_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CheckOptions(CommonOptions):
    lease: Annotated[LeaseSettings, flags("Leader election")] = field(default_factory=LeaseSettings)
    hand_back: Annotated[bool, Parameter(group="Check", negative=())] = False
    """Say instead what OCM's add-on manager would change, if it took its place again."""


def check(options: CheckOptions | None = None) -> int:
    """Say whether the cluster has the APIs and rights needed. Exit 0: yes; 1: no; 2: error."""
    options = options or CheckOptions()
    configure_logging(LogSettings(log_level="error"))
    if options.hand_back:
        return _check_hand_back(options)
    controllers, required = options.chosen()
    connection, account = options.connection, options.templates.manager_account
    report = run_until_signal(
        lambda: inspect_cluster(
            controllers, required, connection, options.lease, account, options.multiclusters
        )
    )
    if report is None:
        return INTERRUPTED
    show(as_text(report, pinned=bool(connection.addon_api_version)))
    return PROBLEMS if report.failed else 0


def _check_hand_back(options: CheckOptions) -> int:
    concerns = run_until_signal(lambda: inspect_hand_back(options.connection))
    if concerns is None:
        return INTERRUPTED
    show(_concerns(concerns, most=len(concerns)))
    if any(it.blocks for it in concerns):
        return PROBLEMS
    show([("ok    a hand-back would restart no agent, and release no rollout", "green")])
    return 0


def as_text(report: Preflight, pinned: bool = False) -> Iterator[Line]:
    yield f"ok    {report.server} answers (Kubernetes {report.server_version})", "green"
    for finding in report.findings:
        versions = f" ({', '.join(finding.versions)})" if finding.versions else ""
        if finding.failed:
            yield f"FAIL  {finding.subject}{versions}", "red"
        elif finding.missing_apis:
            yield f"idle  {finding.subject}", "yellow"
        else:
            yield f"ok    {finding.subject}{versions}", "green"
        yield from ((_INDENT + text, None) for text in _advice(finding, pinned))
    yield from ((f"warn  {warning}", "yellow") for warning in report.warnings)
    for level, text, fixes in report.remarks:
        yield f"{level:6}{text}", _COLOURS[level]
        yield from ((f"{_INDENT}{'  ' if n else 'fix: '}{it}", None) for n, it in enumerate(fixes))
    if report.takeover:
        yield from _takeover(report.takeover, ready=not report.failed)


def _concerns(concerns: Concerns, most: int) -> Iterator[Line]:
    """Those that block come first, and the widest of them before the others."""
    ranked = sorted(concerns.items(), key=lambda it: (not it[0].blocks, -len(it[1]), it[0]))
    for concern, clusters in ranked[:most]:
        mark, colour = ("FAIL", "red") if concern.blocks else ("warn", "yellow")
        yield f"{mark}  {concern.addon} on {abridged(sorted(clusters))}: {concern.problem}", colour
        yield f"{_INDENT}fix: {concern.fix}", None
    if rest := ranked[most:]:
        addons = abridged(sorted({concern.addon for concern, _ in rest}), shown=10)
        yield f"{_INDENT}and {len(rest):,} more, about {addons}", None


def _takeover(report: Takeover, ready: bool) -> Iterator[Line]:
    yield from _concerns(report.concerns, _MOST_CONCERNS)
    if not report.failed:
        waiting = (
            f", of which {report.waiting:,} wait and were not compared" if report.waiting else ""
        )
        yield f"ok    template add-ons would stay as they are: {report.addons:,}{waiting}", "green"
    if not report.upstream:
        yield "ok    OCM's add-on manager does not run", "green"
        return
    yield f"wait  {report.upstream}, so ours stands by", "yellow"
    step = "turn the ClusterManager's AddonManagement gate off"
    yield f"{_INDENT}next: {step if ready else f'mend what fails, then {step}'}", None


def _advice(finding: Finding, pinned: bool) -> Iterator[str]:
    if missing := finding.missing_apis:
        ours = all(name.endswith((".verrazzano.io", ".ocm-async.io")) for name in missing)
        install = "apply deploy/multicluster-crds" if ours else "install Open Cluster Management"
        if pinned and all(name.endswith(f".{GROUP}") for name in missing):
            install = "drop --addon-api-version"
        yield f"not served: {', '.join(missing)}"
        yield f"fix: {install}, or leave it out with --controllers=-{finding.subject}"
    if finding.missing_crds and finding.creates_crds:
        yield f"it will create the CRDs {', '.join(finding.missing_crds)}"
    elif finding.missing_crds:
        yield f"not served: {', '.join(finding.missing_crds)}"
        yield "fix: apply deploy/overlays/addon-manager or the chart, which bring those CRDs"
    if namespace := finding.missing_namespace:
        yield f"the namespace {namespace} does not exist"
        yield f"fix: kubectl create namespace {namespace}, or pass --namespace"
    base = [right for right in finding.missing_rights if right.optional and right.account]
    for right in finding.missing_rights:
        if right not in base:
            yield f"may not {right}" + (" (optional)" if right.optional else "")
    if base:
        rights = abridged([str(right) for right in base], shown=1)
        yield f"may not {rights} (optional; add-ons' hub roles may rest on them)"
    yield from _grants([right for right in finding.missing_rights if not right.optional])


def _grants(rights: list[Right]) -> Iterator[str]:
    for account, namespace in sorted({(right.account, right.namespace) for right in rights}):
        role = f"a Role in {namespace}" if namespace else "a ClusterRole"
        yield f"fix: bind {role}{account and f' to {account}'} with these rules"
        rules = as_rules(it for it in rights if (it.account, it.namespace) == (account, namespace))
        text = yaml.safe_dump(rules, default_flow_style=None, sort_keys=False)
        yield from (f"  {line}" for line in text.splitlines())
