# For the overlay addon-manager, in its namespace, where OpenShift and kube-prometheus both look.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ocm-async-addon-manager
resources:
  - ../base
  - ../access
transformers:
  - ../scope
