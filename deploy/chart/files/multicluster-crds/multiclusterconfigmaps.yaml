apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multiclusterconfigmaps.clusters.verrazzano.io
spec:
  group: clusters.verrazzano.io
  scope: Namespaced
  names:
    kind: MultiClusterConfigMap
    listKind: MultiClusterConfigMapList
    plural: multiclusterconfigmaps
    singular: multiclusterconfigmap
    shortNames: [mccm, mccms]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: State
          type: string
          jsonPath: .status.state
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.status=="True")].message
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Placement
          type: string
          priority: 1
          jsonPath: .spec.placement.clusters
      schema:
        openAPIV3Schema:
          description: One ConfigMap, kept under this name and namespace on each chosen cluster.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to keep, and where.
              type: object
              required: [placement, template]
              properties:
                placement:
                  description: Where the ConfigMap belongs.
                  type: object
                  required: [clusters]
                  properties:
                    clusters:
                      description: Taking a cluster off this list deletes the ConfigMap there.
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name:
                            description: A cluster's --cluster-name, or local for the admin cluster.
                            type: string
                template:
                  description: What the ConfigMap holds.
                  type: object
                  properties:
                    metadata:
                      description: Added to whatever others put on the ConfigMap.
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties: {type: string}
                        annotations:
                          type: object
                          additionalProperties: {type: string}
                        name: {type: string, description: Ignored.}
                        namespace: {type: string, description: Ignored.}
                    data:
                      description: Text values.
                      type: object
                      additionalProperties: {type: string}
                    binaryData:
                      description: Values in base64.
                      type: object
                      additionalProperties: {type: string, format: byte}
                    immutable:
                      description: If true, a change of the values deletes and recreates the ConfigMap.
                      type: boolean
            status:
              description: How far the placement has come.
              type: object
              default: {observedGeneration: -1}
              properties:
                # The default tells the operator that this CRD keeps generations.
                observedGeneration:
                  description: The metadata.generation that state and conditions describe, or -1.
                  type: integer
                  format: int64
                  default: -1
                state:
                  description: >-
                    Failed if any placed cluster failed, Succeeded once all have succeeded,
                    and Pending until then.
                  type: string
                clusters:
                  description: The latest report of each placed cluster.
                  type: array
                  items:
                    type: object
                    required: [name, state, lastUpdateTime]
                    properties:
                      name: {type: string}
                      state: {type: string, description: "Pending, Succeeded or Failed."}
                      message: {type: string}
                      lastUpdateTime: {type: string}
                      observedGeneration:
                        description: The metadata.generation that this report describes.
                        type: integer
                        format: int64
                conditions:
                  description: >-
                    DeployPending, DeployComplete and DeployFailed. The one that matches the state
                    is True.
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string}
                      observedGeneration: {type: integer, format: int64}
