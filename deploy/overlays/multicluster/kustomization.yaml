# Apply ../../multicluster-crds first. They stay apart, so that an uninstall deletes no objects.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ocm-async-multicluster
nameSuffix: -multicluster
resources:
  - ../../base
  - roles.yaml
configMapGenerator:
  - name: ocm-async-settings
    envs: [settings.env]
