# Written by `make roles` from the records in ocm_async/apis.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addonsnapshots.ocm-async.io
  labels:
    ocm-async.io/keep: 'true'
spec:
  group: ocm-async.io
  scope: Cluster
  names:
    kind: AddOnSnapshot
    plural: addonsnapshots
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {}
    additionalPrinterColumns:
    - name: Add-on
      type: string
      jsonPath: .spec.addon
    - name: Resource
      type: string
      jsonPath: .spec.source.resource
    - name: Source
      type: string
      jsonPath: .spec.source.name
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: An immutable copy of one AddOnTemplate or AddOnDeploymentConfig. Clusters are rendered
          from it. It can hold Secrets, so guard it like the template.
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: is immutable
            properties:
              addon:
                description: The add-on that it was taken for.
                type: string
              source:
                description: The object that it copies.
                type: object
                properties:
                  group:
                    description: API group of the config object.
                    type: string
                  resource:
                    description: Plural name of its kind.
                    type: string
                  namespace:
                    description: Its namespace, if it has one.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  specHash:
                    description: SHA-256 of its content, as OCM computes it.
                    type: string
              content:
                description: That object's spec.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
