# A gated rollout from v1 to v2, one cluster at a time: c1 is done, c2 has not reported, c3 waits.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c1, uid: d3176b0c-84e6-4c88-973d-74b82220059c}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c2, uid: fa9a153a-a6d4-4dc4-8749-365ad75566cf}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {generation: 1, name: c3, uid: ec36ac69-d595-4871-a831-75860fcf34d0}
spec: {hubAcceptsClient: true, leaseDurationSeconds: 60}
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: AddOnTemplate
metadata: {generation: 1, name: v1, uid: 61fe94a5-954f-4969-a403-ba0832dfbeef}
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
metadata: {generation: 1, name: v2, uid: ddf72d1a-8733-4062-ae4f-9a4750726a3e}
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
                image: logs:2
                name: agent
              serviceAccountName: logs
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: AddOnTemplate
metadata: {generation: 1, name: v3, uid: a9fe78c3-1ef5-427b-aa6f-aa4c79402574}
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
metadata: {generation: 1, name: all, namespace: default, uid: 96de8663-3ce7-4cef-a636-26127625c531}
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
  uid: 821a73d5-4288-4fd7-b8ec-3c077c33afa2
status:
  decisions:
  - {clusterName: c1, reason: ''}
  - {clusterName: c2, reason: ''}
  - {clusterName: c3, reason: ''}
---
apiVersion: addon.open-cluster-management.io/v1alpha1
kind: ClusterManagementAddOn
metadata:
  annotations: {ocm-async.io/on-rollout-failure: rollback, ocm-async.io/rollout-gate: healthy}
  generation: 2
  name: logs
  uid: 84964444-c4d0-4dd8-ac49-e4a918e4e55f
spec:
  installStrategy:
    placements:
    - configs:
      - {group: addon.open-cluster-management.io, name: v2, resource: addontemplates}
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
    - {lastTransitionTime: '2026-12-30T00:15:27Z', message: 'selected clusters 3. configured addons 2/3 progressing...,
        0 failed 0 timeout.', reason: Progressing, status: 'True', type: Progressing}
    - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '[["addon.open-cluster-management.io","addontemplates","","v1","176c5af1bb9ceaac41fc59cecaa5617bd7b18ddc3ee93cdf92414481be3fae8b"]]',
      reason: Completed, status: 'True', type: KnownGood}
    configReferences:
    - desiredConfig: {name: v2, specHash: 27a6d7f613459790d555cca60d14dce36dadd445b754efd21b2197cdc83ce864}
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
    name: logs, uid: 84964444-c4d0-4dd8-ac49-e4a918e4e55f}
  uid: 75659af0-645d-445d-ac29-b44c59ab4ebe
spec: {installNamespace: open-cluster-management-agent-addon}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: Configurations configured, reason: ConfigurationsConfigured,
    status: 'True', type: Configured}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: Registration of the addon agent is configured, reason: SetPermissionApplied,
    status: 'True', type: RegistrationApplied}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: completed with no errors., reason: Completed, status: 'False',
    type: Progressing}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: manifests of addon are applied successfully, reason: AddonManifestApplied,
    status: 'True', type: ManifestApplied}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: logs add-on is available., reason: ProbeAvailable, status: 'True',
    type: Available}
  configReferences:
  - desiredConfig: {name: v2, specHash: 27a6d7f613459790d555cca60d14dce36dadd445b754efd21b2197cdc83ce864}
    group: addon.open-cluster-management.io
    lastAppliedConfig: {name: v2, specHash: 27a6d7f613459790d555cca60d14dce36dadd445b754efd21b2197cdc83ce864}
    lastObservedGeneration: 1
    name: v2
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
    name: logs, uid: 84964444-c4d0-4dd8-ac49-e4a918e4e55f}
  uid: 5392921b-ea3c-41e8-b73e-4f7b9514421e
spec: {installNamespace: open-cluster-management-agent-addon}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: Configurations configured, reason: ConfigurationsConfigured,
    status: 'True', type: Configured}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: progressing... work is not ready, reason: Progressing,
    status: 'True', type: Progressing}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: Registration of the addon agent is configured, reason: SetPermissionApplied,
    status: 'True', type: RegistrationApplied}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: manifests of addon are applied successfully, reason: AddonManifestApplied,
    status: 'True', type: ManifestApplied}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: logs add-on is available., reason: ProbeAvailable, status: 'True',
    type: Available}
  configReferences:
  - desiredConfig: {name: v2, specHash: 27a6d7f613459790d555cca60d14dce36dadd445b754efd21b2197cdc83ce864}
    group: addon.open-cluster-management.io
    lastObservedGeneration: 1
    name: v2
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
  namespace: c3
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ClusterManagementAddOn,
    name: logs, uid: 84964444-c4d0-4dd8-ac49-e4a918e4e55f}
  uid: e9e3ae84-b21b-4b83-bf7e-0cce795a25b9
spec: {installNamespace: open-cluster-management-agent-addon}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: Configurations updated and not configured yet, reason: ConfigurationsNotConfigured,
    status: 'False', type: Configured}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: completed with no errors., reason: Completed, status: 'False',
    type: Progressing}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: Registration of the addon agent is configured, reason: SetPermissionApplied,
    status: 'True', type: RegistrationApplied}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: manifests of addon are applied successfully, reason: AddonManifestApplied,
    status: 'True', type: ManifestApplied}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: logs add-on is available., reason: ProbeAvailable, status: 'True',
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
  annotations: {open-cluster-management.io/config-spec-hash: '{"addontemplates.addon.open-cluster-management.io//v2":"27a6d7f613459790d555cca60d14dce36dadd445b754efd21b2197cdc83ce864"}'}
  generation: 2
  labels: {open-cluster-management.io/addon-name: logs}
  name: addon-logs-deploy-0
  namespace: c1
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ManagedClusterAddOn,
    name: logs, uid: 75659af0-645d-445d-ac29-b44c59ab4ebe}
  uid: d62999fe-704e-4f63-9b87-e6205bc9a322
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
        annotations: {ocm-async.io/revision: afb0ca83e46dd380}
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
              image: logs:2
              name: agent
              resources: {}
            serviceAccountName: logs
      status: {}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 2, reason: Applied, status: 'True',
    type: Applied}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 2, reason: Available, status: 'True',
    type: Available}
  resourceStatus:
    manifests:
    - conditions:
      - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 2, reason: Applied, status: 'True',
        type: Applied}
      - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 2, reason: Available, status: 'True',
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
        - fieldValue: {string: afb0ca83e46dd380, type: String}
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
  annotations: {open-cluster-management.io/config-spec-hash: '{"addontemplates.addon.open-cluster-management.io//v2":"27a6d7f613459790d555cca60d14dce36dadd445b754efd21b2197cdc83ce864"}'}
  generation: 2
  labels: {open-cluster-management.io/addon-name: logs}
  name: addon-logs-deploy-0
  namespace: c2
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ManagedClusterAddOn,
    name: logs, uid: 5392921b-ea3c-41e8-b73e-4f7b9514421e}
  uid: df13153f-cc9e-4110-8181-691d1dfe2d83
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
        annotations: {ocm-async.io/revision: 81576d3865925ed5}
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
              image: logs:2
              name: agent
              resources: {}
            serviceAccountName: logs
      status: {}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 1, reason: Applied, status: 'True',
    type: Applied}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 1, reason: Available, status: 'True',
    type: Available}
  resourceStatus:
    manifests:
    - conditions:
      - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 1, reason: Applied, status: 'True',
        type: Applied}
      - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 1, reason: Available, status: 'True',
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
---
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  annotations: {open-cluster-management.io/config-spec-hash: '{"addontemplates.addon.open-cluster-management.io//v1":"176c5af1bb9ceaac41fc59cecaa5617bd7b18ddc3ee93cdf92414481be3fae8b"}'}
  generation: 1
  labels: {open-cluster-management.io/addon-name: logs}
  name: addon-logs-deploy-0
  namespace: c3
  ownerReferences:
  - {apiVersion: addon.open-cluster-management.io/v1alpha1, blockOwnerDeletion: true, controller: true, kind: ManagedClusterAddOn,
    name: logs, uid: e9e3ae84-b21b-4b83-bf7e-0cce795a25b9}
  uid: 8cc0a906-294b-4ae8-96f2-6f15a32999d4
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
        annotations: {ocm-async.io/revision: 4d9276ac7ef99c81}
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
            - args: [--cluster=c3]
              env:
              - {name: CLUSTER_NAME, value: c3}
              image: logs:1
              name: agent
              resources: {}
            serviceAccountName: logs
      status: {}
status:
  conditions:
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 1, reason: Applied, status: 'True',
    type: Applied}
  - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 1, reason: Available, status: 'True',
    type: Available}
  resourceStatus:
    manifests:
    - conditions:
      - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 1, reason: Applied, status: 'True',
        type: Applied}
      - {lastTransitionTime: '2026-12-30T00:15:27Z', message: '', observedGeneration: 1, reason: Available, status: 'True',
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
        - fieldValue: {string: 4d9276ac7ef99c81, type: String}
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
