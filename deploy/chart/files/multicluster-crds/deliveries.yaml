apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deliveries.ocm-async.io
spec:
  group: ocm-async.io
  scope: Namespaced
  names:
    kind: Delivery
    listKind: DeliveryList
    plural: deliveries
    singular: delivery
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Withdrawn, type: string, jsonPath: .spec.withdrawn}
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Message, type: string, jsonPath: .status.message}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            Carries one MultiClusterConfigMap or MultiClusterSecret to the one cluster that may read
            this namespace. The operator writes it; guard it as you would a Secret.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [source]
              properties:
                source:
                  description: The object on the admin cluster that it comes from.
                  type: object
                  required: [kind, namespace, name]
                  properties:
                    kind: {type: string, enum: [MultiClusterConfigMap, MultiClusterSecret]}
                    namespace: {type: string}
                    name: {type: string}
                    uid: {type: string}
                    generation:
                      description: The source's generation when this content was written.
                      type: integer
                      format: int64
                    labels:
                      type: object
                      additionalProperties: {type: string}
                template:
                  description: The source's spec.template. A tombstone has none.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-map-type: atomic
                withdrawn:
                  description: >-
                    Makes it a tombstone, for which the cluster deletes its copy. With Orphan, the
                    copy's ConfigMap or Secret stays.
                  type: string
                  enum: [Delete, Orphan]
            status:
              description: The cluster's answer.
              type: object
              properties:
                observedGeneration:
                  description: The metadata.generation that it answers.
                  type: integer
                  format: int64
                state: {type: string, enum: [Pending, Succeeded, Failed]}
                message: {type: string, maxLength: 512}
