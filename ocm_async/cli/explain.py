"""`ocm-async explain`"""

from collections.abc import Iterator

from ocm_async.cli.loop import run_until_signal
from ocm_async.cli.output import INTERRUPTED, PROBLEMS, Line, show, show_json
from ocm_async.cli.status import SubjectOptions
from ocm_async.kube.errors import ConfigError
from ocm_async.kube.resource import Json
from ocm_async.reports import explain as report
from ocm_async.reports.explain import Explanation, Verdict
from ocm_async.reports.snapshot import reach_hub
from ocm_async.reports.wrappers import reference_in
from ocm_async.runtime.process.logs import LogSettings, configure_logging

_MARKS = {
    Verdict.OK: ("ok", "green"),
    Verdict.WARNING: ("warn", "yellow"),
    Verdict.WAITING: ("WAIT", "cyan"),
    Verdict.BROKEN: ("FAIL", "red"),
}
_LONGEST_MESSAGE = 1000


def explain(
    cluster: str, addon: str | None = None, /, *, options: SubjectOptions | None = None
) -> int:
    """Say why an add-on does not run on a cluster. Exit 0: it does; 1: it does not; 2: error.

    Parameters
    ----------
    cluster
        The name of a cluster. With mccm/NAME or mcsecret/NAME, it can be left out.
    addon
        The name of an add-on, or mccm/NAME or mcsecret/NAME.
    """
    options = options or SubjectOptions()
    configure_logging(LogSettings(log_level="error"))
    subject = cluster if addon is None else addon
    wrapper = reference_in(subject, options.namespace) if "/" in subject else None
    if addon is None and wrapper is None:
        raise ConfigError("give a cluster and an add-on, or mccm/NAME or mcsecret/NAME")

    async def find() -> Explanation:
        async with reach_hub(options.connection) as hub:
            if wrapper:
                return await report.explain_wrapper(hub, addon and cluster, wrapper)
            return await report.explain(hub, cluster, subject)

    if (found := run_until_signal(find)) is None:
        return INTERRUPTED
    if options.output == "json":
        show_json(as_json(found))
    else:
        show(as_text(found))
    return PROBLEMS if found.stop else 0


def as_json(found: Explanation) -> Json:
    return {
        "cluster": found.cluster,
        "addon": found.addon,
        "cause": found.stop.cause if found.stop else None,
        "links": [{key: it or None for key, it in link._asdict().items()} for link in found.links],
    }


def as_text(found: Explanation) -> Iterator[Line]:
    for link in found.links:
        mark, style = _MARKS[link.verdict]
        more = "..." * (len(link.message) > _LONGEST_MESSAGE)
        yield f"{mark:6}{link.step:13}{link.message[:_LONGEST_MESSAGE]}{more}", style
        if link.fix:
            yield f"{'':19}{link.fix}", "bold" if link.verdict.stops else None
