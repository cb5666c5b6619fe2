"""What this family reads. Secrets and ConfigMaps are watched by name, never all of them."""

from ocm_async.apis.apps import Deployment
from ocm_async.apis.core import ConfigMap, Secret
from ocm_async.apis.operator import ClusterManager, Klusterlet
from ocm_async.runtime import Source

BOOTSTRAP_SECRET = "bootstrap-hub-kubeconfig"
HUB_SECRET = "hub-kubeconfig-secret"
MANAGED_SECRET = "external-managed-kubeconfig"
SIGNER_SECRET = "signer-secret"
CA_BUNDLE = "ca-bundle-configmap"
# Each serving certificate's Secret, and its Service, whatever the ClusterManager is called.
WEBHOOK_SERVICES = {
    f"{webhook}-webhook-serving-cert": f"cluster-manager-{webhook}-webhook"
    for webhook in ("registration", "work", "addon")
}

KLUSTERLETS = Source(Klusterlet)
CLUSTER_MANAGERS = Source(ClusterManager)
# Not narrowed by upstream's labels, which Deployments that were made another way lack.
DEPLOYMENTS = Source(Deployment)
CA_BUNDLES = Source(ConfigMap, name=CA_BUNDLE)
KUBECONFIG_SECRETS = {
    name: Source(Secret, name=name) for name in (BOOTSTRAP_SECRET, HUB_SECRET, MANAGED_SECRET)
}
CERTIFICATE_SECRETS = {
    name: Source(Secret, name=name) for name in (SIGNER_SECRET, *WEBHOOK_SERVICES)
}

RESYNC_PERIOD = 250.0  # seconds; with jitter, each owner is looked at within five minutes
