"""`ocm-async check`"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

import yaml
from cyclopts import Parameter

from ocm_async.cli.loop import run_until_signal
from ocm_async.cli.options import CommonOptions, flags
from ocm_async.cli.output import INTERRUPTED, PROBLEMS, Line, show
from ocm_async.reports.preflight import Finding, Preflight, inspect_cluster
from ocm_async.runtime.process.logs import LogSettings, configure_logging
from ocm_async.runtime.process.settings import LeaseSettings
from ocm_async.runtime.rights import Right, as_rules

_INDENT = " " * 6


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CheckOptions(CommonOptions):
    lease: Annotated[LeaseSettings, flags("Leader election")] = field(default_factory=LeaseSettings)


def check(options: CheckOptions | None = None) -> int:
    """Say whether the cluster has the APIs and rights needed. Exit 0: yes; 1: no; 2: error."""
    options = options or CheckOptions()
    configure_logging(LogSettings(log_level="error"))
    controllers, required = options.chosen()
    report = run_until_signal(
        lambda: inspect_cluster(controllers, required, options.connection, options.lease)
    )
    if report is None:
        return INTERRUPTED
    show(as_text(report))
    return PROBLEMS if any(finding.failed for finding in report.findings) else 0


def as_text(report: Preflight) -> Iterator[Line]:
    yield f"ok    {report.server} answers (Kubernetes {report.server_version})", "green"
    for finding in report.findings:
        versions = f" ({', '.join(finding.versions)})" if finding.versions else ""
        if finding.failed:
            yield f"FAIL  {finding.subject}{versions}", "red"
        elif finding.missing_apis:
            yield f"idle  {finding.subject}", "yellow"
        else:
            yield f"ok    {finding.subject}{versions}", "green"
        yield from ((_INDENT + text, None) for text in _advice(finding))
    yield from ((f"warn  {warning}", "yellow") for warning in report.warnings)


def _advice(finding: Finding) -> Iterator[str]:
    if missing := finding.missing_apis:
        ours = all(name.endswith(".verrazzano.io") for name in missing)
        install = "apply deploy/multicluster-crds" if ours else "install Open Cluster Management"
        yield f"not served: {', '.join(missing)}"
        yield f"fix: {install}, or leave it out with --controllers=-{finding.subject}"
    if namespace := finding.missing_namespace:
        yield f"the namespace {namespace} does not exist"
        yield f"fix: kubectl create namespace {namespace}, or pass --namespace"
    for right in finding.missing_rights:
        yield f"may not {right}" + (" (optional)" if right.optional else "")
    yield from _grants([right for right in finding.missing_rights if not right.optional])


def _grants(rights: list[Right]) -> Iterator[str]:
    for namespace in sorted({right.namespace for right in rights}):
        role = f"a Role in {namespace}" if namespace else "a ClusterRole"
        yield f"fix: bind {role} with these rules"
        rules = as_rules(right for right in rights if right.namespace == namespace)
        text = yaml.safe_dump(rules, default_flow_style=None, sort_keys=False)
        yield from (f"  {line}" for line in text.splitlines())
