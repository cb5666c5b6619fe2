"""Real etcd and kube-apiserver, with TLS and RBAC, on free loopback ports."""

import base64
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import yaml

from ocm_async.kube.client import Client
from ocm_async.kube.connection import Connection
from ocm_async.kube.errors import Failure
from ocm_async.kube.transport import Limits
from ocm_async.sandbox.binaries import find_binary
from ocm_async.sandbox.pki import Authority
from ocm_async.sandbox.processes import Exited, Process, free_port
from ocm_async.sandbox.waiting import eventually

_START_ATTEMPTS = 3  # another process can take a port between our choosing and using it
_START_SECONDS = 120


class ControlPlane:
    def __init__(self, folder: Path, processes: ExitStack) -> None:
        self.folder = folder
        self.authority = Authority(folder)
        self.certificate, self.key = self.authority.issue("server")
        self.token = secrets.token_hex(16)  # of a cluster administrator
        self.url = f"https://127.0.0.1:{(port := free_port())}"
        self.etcd_url = f"https://127.0.0.1:{free_port()}"
        self.kubeconfig = folder / "admin.kubeconfig"
        self.kubeconfig.write_text(self.kubeconfig_text(self.token))
        self.connection = Connection(
            server=self.url, authority=self.authority.file, token=self.token.encode()
        )
        self._port = port
        self._processes = processes
        self._running: dict[str, Process] = {}

    def kubeconfig_text(self, token: str, server: str | None = None) -> str:
        authority = base64.b64encode(self.authority.file.read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "sandbox", "cluster": cluster}],
                "users": [{"name": "sandbox", "user": {"token": token}}],
                "contexts": [
                    {"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}
                ],
                "current-context": "sandbox",
            }
        )

    async def start_etcd(self) -> None:
        peer = f"https://127.0.0.1:{free_port()}"
        await self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            f"--quota-backend-bytes={8 << 30}",  # a large fleet's works outgrow the default
            "--snapshot-count=10000",  # as kubeadm sets it; that many writes stay in memory
            *(
                flag
                for side in ("", "peer-")
                for flag in (
                    f"--{side}cert-file={self.certificate}",
                    f"--{side}key-file={self.key}",
                    f"--{side}trusted-ca-file={self.authority.file}",
                    f"--{side}client-cert-auth",
                )
            ),
        )

    async def start_api_server(self) -> None:
        tokens = self.folder / "tokens.csv"
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        await self._start(
            "kube-apiserver",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # it refuses a loopback address
            f"--secure-port={self._port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--client-ca-file={self.authority.file}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            # Off by default, but on in OpenShift: setting blockOwnerDeletion then needs a right.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            f"--etcd-servers={self.etcd_url}",
            f"--etcd-cafile={self.authority.file}",
            f"--etcd-certfile={self.certificate}",
            f"--etcd-keyfile={self.key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        async with Client(self.connection, Limits(request_timeout=5)) as client:

            async def ready() -> bool:
                for process in self._running.values():
                    process.check()
                try:
                    await client.text("/readyz")
                    return bool(await client.get("/api/v1/namespaces/default"))
                except Failure:
                    return False

            await eventually(ready, "kube-apiserver to be ready", _START_SECONDS)

    def api_server_pid(self) -> int:
        return self._running["kube-apiserver"].child.pid

    def stop_api_server(self) -> None:
        self._running.pop("kube-apiserver").kill()

    def stop_etcd(self) -> None:
        self._running.pop("etcd").kill()

    def stop_and_save(self, saved: Path) -> None:
        """Keep all that it holds, for `control_plane` to start from."""
        while self._running:
            self._running.popitem()[1].kill()
        shutil.copytree(self.folder / "etcd", saved)

    @asynccontextmanager
    async def controller_manager(self, quotas: bool = False) -> AsyncIterator[None]:
        """Collect garbage and finish namespace deletions for a while, and perhaps count quotas."""
        await self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--controllers=garbage-collector-controller,namespace-controller"
            + ",resourcequota-controller" * quotas,
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
        )
        try:
            yield
        finally:
            self._running.pop("kube-controller-manager").kill()

    async def _start(self, name: str, *flags: str) -> None:
        process = Process([await find_binary(name), *flags], self.folder / f"{name}.log")
        self._running[name] = self._processes.enter_context(process)


@asynccontextmanager
async def control_plane(saved: Path | None = None) -> AsyncIterator[ControlPlane]:
    for attempts_left in reversed(range(_START_ATTEMPTS)):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ocm-async-")))
            plane = ControlPlane(folder, stack)
            if saved:
                shutil.copytree(saved, folder / "etcd")
            try:
                await plane.start_etcd()
                await plane.start_api_server()
            except Exited:
                if attempts_left:
                    continue
                raise
            yield plane
            return
