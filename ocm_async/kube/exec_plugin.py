"""Run a kubeconfig's credential plugin."""

import base64
import os
import subprocess

import anyio
import orjson
from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from ocm_async.kube.connection import ExecPlugin
from ocm_async.kube.errors import ConfigError
from ocm_async.kube.resource import Json

_TIME_TO_LOG_IN = 600.0  # seconds, when a person may be watching


class ExecCredential(BaseModel):
    token: str | None = Field(None, validation_alias=AliasPath("status", "token"), repr=False)
    key: str | None = Field(None, validation_alias=AliasPath("status", "clientKeyData"), repr=False)
    certificate: str | None = Field(
        None, validation_alias=AliasPath("status", "clientCertificateData")
    )
    expires: AwareDatetime | None = Field(
        None, validation_alias=AliasPath("status", "expirationTimestamp")
    )


async def run_plugin(plugin: ExecPlugin, authority: bytes | None, seconds: float) -> ExecCredential:
    """Neither of the plugin's outputs reaches an error message: both can hold credentials.

    Its standard error is ours, for prompts and login URLs, except where that is a pod's log.
    """
    subject = f"the credential plugin {plugin.command!r}"
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ConfigError(f"{subject} needs a terminal, as its interactiveMode is Always")
    attended = interactive or os.isatty(2)
    if attended:
        seconds = max(seconds, _TIME_TO_LOG_IN)
    logged = "KUBERNETES_SERVICE_HOST" in os.environ and not attended
    spec: Json = {"interactive": interactive}
    if plugin.cluster_info is not None:
        spec["cluster"] = dict(plugin.cluster_info)
        if authority:
            spec["cluster"]["certificate-authority-data"] = base64.b64encode(authority).decode()
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | dict(plugin.environment)
    environment["KUBERNETES_EXEC_INFO"] = orjson.dumps(request).decode()
    try:
        with anyio.fail_after(seconds):
            result = await anyio.run_process(
                [plugin.command, *plugin.arguments],
                env=environment,
                stdin=0 if interactive else subprocess.DEVNULL,
                stderr=subprocess.DEVNULL if logged else None,
            )
        credential = ExecCredential.model_validate_json(result.stdout)
    except TimeoutError:
        raise ConfigError(f"{subject} did not finish within {seconds:g} s") from None
    except OSError as error:
        hint = " ".join(plugin.install_hint.split()) or "install it or correct the kubeconfig"
        raise ConfigError(f"{subject} cannot be started ({error.strerror}); {hint}") from None
    except subprocess.CalledProcessError as error:
        raise ConfigError(
            f"{subject} exited with status {error.returncode}; run it by hand to see why"
        ) from None
    except ValidationError:
        raise ConfigError(f"{subject} did not print a valid ExecCredential") from None
    if not credential.token and not (credential.certificate and credential.key):
        raise ConfigError(f"{subject} returned neither a token nor a certificate and key")
    return credential
