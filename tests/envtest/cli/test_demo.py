import os
import re
import signal
import sys

import psutil

from ocm_async.sandbox.processes import Process
from ocm_async.sandbox.waiting import eventually
from tests.envtest.harness.command import ocm_async, run


def start_demo(folder, *flags):
    (scratch := folder / "tmp").mkdir()
    environ = os.environ | {"TMPDIR": str(scratch)}
    return Process([sys.executable, "-m", "ocm_async", "demo", *flags], folder / "log", environ)


async def until_printed(demo, text):
    await eventually(lambda: demo.check() or text in demo.log.read_text(), text, seconds=240)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_the_demo_plays_serves_kubectl_and_leaves_nothing_after_ctrl_c(tmp_path):
    with start_demo(tmp_path, "--keep") as demo:
        await until_printed(demo, "Ctrl-C")
        children = psutil.Process(demo.child.pid).children()
        advice = re.search(r"export PATH.*\n.*kubectl.*", demo.log.read_text())[0]

        listed = await run("sh", "-c", advice, environ={"KUBECACHEDIR": str(tmp_path / "cache")})

        demo.child.send_signal(signal.SIGINT)
        await eventually(lambda: demo.child.poll() is not None, "the demo to exit")
    assert (listed.status, "osaka" in listed.out) == (0, True)
    assert demo.child.returncode == 0
    assert len(children) >= 3
    assert not any(map(is_alive, children))
    assert list((tmp_path / "tmp").iterdir()) == []


async def test_no_server_outlives_a_demo_that_is_killed(tmp_path):
    with start_demo(tmp_path) as demo:
        parent = psutil.Process(demo.child.pid)
        await eventually(lambda: len(parent.children()) == 2, "etcd and kube-apiserver to start")
        children = parent.children()

    await eventually(lambda: not any(map(is_alive, children)), "the servers to end")


async def test_a_folder_without_the_binaries_is_named(tmp_path):
    done = await ocm_async("demo", environ={"KUBEBUILDER_ASSETS": str(tmp_path)})

    assert done.status == 2
    assert f"KUBEBUILDER_ASSETS ({tmp_path}) holds no executable kube-apiserver" in done.err
