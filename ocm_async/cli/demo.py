"""`ocm-async demo`"""

from ocm_async.cli.loop import run_until_signal


def demo(*, keep: bool = False) -> None:
    """Start a local control plane and show each controller at work.

    Parameters
    ----------
    keep
        Leave it running until Ctrl-C, and print how to point kubectl at it.
    """
    from ocm_async.sandbox.demo import run_demo  # the operator itself never loads the sandbox

    run_until_signal(lambda: run_demo(keep))
