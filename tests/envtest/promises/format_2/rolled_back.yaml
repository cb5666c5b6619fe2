# v3 failed on c1, and the gated add-on is back on v1, its known good version.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c1, uid: 15e5ff96-a7b6-4fc5-bf4f-ec12427f6b2b}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c2, uid: e15bae8d-261e-4b51-842f-98055461459f}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: AddOnTemplate
metadata: {generation: 1, name: v1, uid: eababab5-020f-4172-ba1d-73b5c9ef8305}
spec:
  addonName: logs
  agentSpec:
    workload:
      manifests:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: logs, namespace: logs-agent}
        spec:
          selector:
            matchLabels: {app: logs}
          template:
            metadata:
              labels: {app: logs}
            spec:
              containers:
              - args: ['--cluster={{CLUSTER_NAME}}']
                image: logs:1
                name: agent
              serviceAccountName: logs
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: AddOnTemplate
metadata: {generation: 1, name: v3, uid: 13be01f9-404a-4a2c-9261-0cdf5e108b70}
spec:
  addonName: logs
  agentSpec:
    workload:
      manifests:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: logs, namespace: logs-agent}
        spec:
          selector:
            matchLabels: {app: logs}
          template:
            metadata:
              labels: {app: logs}
            spec:
              containers:
              - args: ['--cluster={{CLUSTER_NAME}}']
                image: logs:crash
                name: agent
              serviceAccountName: logs
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {generation: 1, name: all, namespace: default, uid: ec6ba2cd-ff43-4c09-9f39-3d0441a1bbeb}
spec: {scoreRateLimit: 1m, sortBy: ClusterName}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  generation: 1
  labels: {cluster.open-cluster-management.io/decision-group-index: '0', cluster.open-cluster-management.io/decision-group-name: '',
    cluster.open-cluster-management.io/placement: all}
  name: all-decision-1
  namespace: default
  uid: efb70864-f346-447b-85a5-3b606320974c
status:
  decisions:
  - {clusterName: c1, reason: ''}
  - {clusterName: c2, reason: ''}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ClusterManagementAddOn
metadata:
  annotations: {ocm-async.io/on-rollout-failure: rollback, ocm-async.io/rollout-gate: healthy}
  generation: 2
  name: logs
  uid: 60878e81-fc41-4fd5-9744-a8b1f4c5c7b1
spec:
  installStrategy:
    placements:
    - configs:
      - {group: addon.open-cluster-management.io, name: v3, resource: addontemplates}
      name: all
      namespace: default
      rolloutStrategy:
        progressive: {maxConcurrency: 1, maxFailures: 0, minSuccessTime: '0', progressDeadline: 876000h}
        type: Progressive
    type: Placements
  supportedConfigs:
  - {group: addon.open-cluster-management.io, resource: addontemplates}
status:
  installProgressions:
  - conditions:
    - {lastTransitionTime: '2026-12-30T00:15:19Z', message: 'Rolled back from addontemplates v3 to addontemplates
        v1, since c1 failed.', reason: RolledBack, status: 'False', type: Progressing}
    - {lastTransitionTime: '2026-12-30T00:15:15Z', message: '[["addon.open-cluster-management.io","addontemplates","","v1","176c5af1bb9ceaac41fc59cecaa5617bd7b18ddc3ee93cdf92414481be3fae8b"]]',
      reason: Completed, status: 'True', type: KnownGood}
    - {lastTransitionTime: '2026-12-30T00:15:19Z', message: 'Rolled back from addontemplates v3 to addontemplates
        v1, since c1 failed. To try again: kubectl annotate clustermanagementaddon logs ocm-async.io/retry-rollout=72aaac858c-dd657f
        --overwrite', reason: TooManyFailures, status: 'True', type: RolledBack}
    configReferences:
    - desiredConfig: {name: v3, specHash: 243c1b6adc51a32eb4937ea43dd59320257f2983350e6d9de10dd3dd22322fe8}
      group: addon.open-cluster-management.io
      resource: addontemplates
    name: all
    namespace: default
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ManagedClusterAddOn
metadata:
  generation: 1
  name: logs
  namespace: c1
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ClusterManagementAddOn,
    name: logs, uid: 60878e81-fc41-4fd5-9744-a8b1f4c5c7b1}
  uid: 680ba579-73a0-49c3-b560-2f7a848224bf
spec: {installNamespace: open-cluster-management-agent-addon}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:19Z', message: Configurations configured, reason: ConfigurationsConfigured,
    status: 'True', type: Configured}
  - {lastTransitionTime: '2026-12-30T00:15:14Z', message: Registration of the addon agent is configured, reason: SetPermissionApplied,
    status: 'True', type: RegistrationApplied}
  - {lastTransitionTime: '2026-12-30T00:15:15Z', message: manifests of addon are applied successfully, reason: AddonManifestApplied,
    status: 'True', type: ManifestApplied}
  - {lastTransitionTime: '2026-12-30T00:15:15Z', message: logs add-on is available., reason: ProbeAvailable, status: 'True',
    type: Available}
  - {lastTransitionTime: '2026-12-30T00:15:19Z', message: completed with no errors., reason: Completed, status: 'False',
    type: Progressing}
  configReferences:
  - desiredConfig: {name: v1, specHash: 176c5af1bb9ceaac41fc59cecaa5617bd7b18ddc3ee93cdf92414481be3fae8b}
    group: addon.open-cluster-management.io
    lastAppliedConfig: {name: v1, specHash: 176c5af1bb9ceaac41fc59cecaa5617bd7b18ddc3ee93cdf92414481be3fae8b}
    lastObservedGeneration: 1
    name: v1
    resource: addontemplates
  healthCheck: {mode: Customized}
  namespace: logs-agent
  supportedConfigs:
  - {group: addon.open-cluster-management.io, resource: addondeploymentconfigs}
  - {group: addon.open-cluster-management.io, resource: addontemplates}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ManagedClusterAddOn
metadata:
  generation: 1
  name: logs
  namespace: c2
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ClusterManagementAddOn,
    name: logs, uid: 60878e81-fc41-4fd5-9744-a8b1f4c5c7b1}
  uid: c8786e85-10d1-4b4f-9ce7-c113ad546778
spec: {installNamespace: open-cluster-management-agent-addon}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:19Z', message: Configurations configured, reason: ConfigurationsConfigured,
    status: 'True', type: Configured}
  - {lastTransitionTime: '2026-12-30T00:15:15Z', message: completed with no errors., reason: Completed, status: 'False',
    type: Progressing}
  - {lastTransitionTime: '2026-12-30T00:15:15Z', message: Registration of the addon agent is configured, reason: SetPermissionApplied,
    status: 'True', type: RegistrationApplied}
  - {lastTransitionTime: '2026-12-30T00:15:15Z', message: manifests of addon are applied successfully, reason: AddonManifestApplied,
    status: 'True', type: ManifestApplied}
  - {lastTransitionTime: '2026-12-30T00:15:15Z', message: logs add-on is available., reason: ProbeAvailable, status: 'True',
    type: Available}
  configReferences:
  - desiredConfig: {name: v1, specHash: 176c5af1bb9ceaac41fc59cecaa5617bd7b18ddc3ee93cdf92414481be3fae8b}
    group: addon.open-cluster-management.io
    lastAppliedConfig: {name: v1, specHash: 176c5af1bb9ceaac41fc59cecaa5617bd7b18ddc3ee93cdf92414481be3fae8b}
    lastObservedGeneration: 1
    name: v1
    resource: addontemplates
  healthCheck: {mode: Customized}
  namespace: logs-agent
  supportedConfigs:
  - {group: addon.open-cluster-management.io, resource: addondeploymentconfigs}
  - {group: addon.open-cluster-management.io, resource: addontemplates}
---
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  annotations: {open-cluster-management.io/config-spec-hash: '{"addontemplates.addon.open-cluster-management.io//v1":"176c5af1bb9ceaac41fc59cecaa5617bd7b18ddc3ee93cdf92414481be3fae8b"}'}
  generation: 3
  labels: {open-cluster-management.io/addon-name: logs}
  name: addon-logs-deploy-0
  namespace: c1
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ManagedClusterAddOn,
    name: logs, uid: 680ba579-73a0-49c3-b560-2f7a848224bf}
  uid: e223d22e-0ff2-4d6c-8005-a0acfe42514f
spec:
  manifestConfigs:
  - feedbackRules:
    - {type: WellKnownStatus}
    - jsonPaths:
      - {name: ocm-async.io/revision, path: .metadata.annotations.ocm-async\.io/revision}
      - {name: ocm-async.io/generation, path: .metadata.generation}
      - {name: ocm-async.io/observed, path: .status.observedGeneration}
      - {name: ocm-async.io/wanted, path: .spec.replicas}
      - {name: ocm-async.io/replicas, path: .status.replicas}
      - {name: ocm-async.io/updated, path: .status.updatedReplicas}
      - {name: ocm-async.io/available, path: .status.availableReplicas}
      - {name: ocm-async.io/progress, path: '.status.conditions[?(@.type=="Progressing")].reason'}
      type: JSONPaths
    feedbackScrapeType: Poll
    resourceIdentifier: {group: apps, name: logs, namespace: logs-agent, resource: deployments}
  workload:
    manifests:
    - apiVersion: apps/v1
      kind: Deployment
      metadata:
        annotations: {ocm-async.io/revision: 9947e661451175a4}
        name: logs
        namespace: logs-agent
      spec:
        selector:
          matchLabels: {app: logs}
        strategy: {}
        template:
          metadata:
            labels: {app: logs}
          spec:
            containers:
            - args: [--cluster=c1]
              env:
              - {name: CLUSTER_NAME, value: c1}
              image: logs:1
              name: agent
              resources: {}
            serviceAccountName: logs
      status: {}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:19Z', message: '', observedGeneration: 3, reason: Applied, status: 'True',
    type: Applied}
  - {lastTransitionTime: '2026-12-30T00:15:19Z', message: '', observedGeneration: 3, reason: Available, status: 'True',
    type: Available}
  resourceStatus:
    manifests:
    - conditions:
      - {lastTransitionTime: '2026-12-30T00:15:19Z', message: '', observedGeneration: 3, reason: Applied, status: 'True',
        type: Applied}
      - {lastTransitionTime: '2026-12-30T00:15:19Z', message: '', observedGeneration: 3, reason: Available, status: 'True',
        type: Available}
      resourceMeta: {group: apps, kind: Deployment, name: logs, namespace: logs-agent, ordinal: 0, resource: deployments,
        version: v1}
      statusFeedback:
        values:
        - fieldValue: {integer: 1, type: Integer}
          name: ReadyReplicas
        - fieldValue: {integer: 1, type: Integer}
          name: Replicas
        - fieldValue: {integer: 1, type: Integer}
          name: AvailableReplicas
        - fieldValue: {string: 9947e661451175a4, type: String}
          name: ocm-async.io/revision
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/generation
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/observed
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/wanted
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/replicas
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/updated
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/available
---
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  annotations: {open-cluster-management.io/config-spec-hash: '{"addontemplates.addon.open-cluster-management.io//v1":"176c5af1bb9ceaac41fc59cecaa5617bd7b18ddc3ee93cdf92414481be3fae8b"}'}
  generation: 1
  labels: {open-cluster-management.io/addon-name: logs}
  name: addon-logs-deploy-0
  namespace: c2
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ManagedClusterAddOn,
    name: logs, uid: c8786e85-10d1-4b4f-9ce7-c113ad546778}
  uid: 0ae1588d-0e15-4127-bd6f-4c8ea6237cd9
spec:
  manifestConfigs:
  - feedbackRules:
    - {type: WellKnownStatus}
    - jsonPaths:
      - {name: ocm-async.io/revision, path: .metadata.annotations.ocm-async\.io/revision}
      - {name: ocm-async.io/generation, path: .metadata.generation}
      - {name: ocm-async.io/observed, path: .status.observedGeneration}
      - {name: ocm-async.io/wanted, path: .spec.replicas}
      - {name: ocm-async.io/replicas, path: .status.replicas}
      - {name: ocm-async.io/updated, path: .status.updatedReplicas}
      - {name: ocm-async.io/available, path: .status.availableReplicas}
      - {name: ocm-async.io/progress, path: '.status.conditions[?(@.type=="Progressing")].reason'}
      type: JSONPaths
    feedbackScrapeType: Poll
    resourceIdentifier: {group: apps, name: logs, namespace: logs-agent, resource: deployments}
  workload:
    manifests:
    - apiVersion: apps/v1
      kind: Deployment
      metadata:
        annotations: {ocm-async.io/revision: 18921f21c56cd75a}
        name: logs
        namespace: logs-agent
      spec:
        selector:
          matchLabels: {app: logs}
        strategy: {}
        template:
          metadata:
            labels: {app: logs}
          spec:
            containers:
            - args: [--cluster=c2]
              env:
              - {name: CLUSTER_NAME, value: c2}
              image: logs:1
              name: agent
              resources: {}
            serviceAccountName: logs
      status: {}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:15Z', message: '', observedGeneration: 1, reason: Applied, status: 'True',
    type: Applied}
  - {lastTransitionTime: '2026-12-30T00:15:15Z', message: '', observedGeneration: 1, reason: Available, status: 'True',
    type: Available}
  resourceStatus:
    manifests:
    - conditions:
      - {lastTransitionTime: '2026-12-30T00:15:15Z', message: '', observedGeneration: 1, reason: Applied, status: 'True',
        type: Applied}
      - {lastTransitionTime: '2026-12-30T00:15:15Z', message: '', observedGeneration: 1, reason: Available, status: 'True',
        type: Available}
      resourceMeta: {group: apps, kind: Deployment, name: logs, namespace: logs-agent, ordinal: 0, resource: deployments,
        version: v1}
      statusFeedback:
        values:
        - fieldValue: {integer: 1, type: Integer}
          name: ReadyReplicas
        - fieldValue: {integer: 1, type: Integer}
          name: Replicas
        - fieldValue: {integer: 1, type: Integer}
          name: AvailableReplicas
        - fieldValue: {string: 18921f21c56cd75a, type: String}
          name: ocm-async.io/revision
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/generation
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/observed
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/wanted
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/replicas
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/updated
        - fieldValue: {integer: 1, type: Integer}
          name: ocm-async.io/available
