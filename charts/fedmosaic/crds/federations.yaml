# Generated from fedmosaic.operator.resources by: make pipelines
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: federations.fedmosaic.io
spec:
  group: fedmosaic.io
  scope: Namespaced
  names:
    kind: Federation
    plural: federations
    shortNames:
    - fed
    categories:
    - fedmosaic
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Sites
      type: integer
      jsonPath: .status.sites
    - name: Online
      type: integer
      jsonPath: .status.online
    - name: Model
      type: integer
      jsonPath: .status.modelVersion
    - name: URL
      type: string
      jsonPath: .status.url
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Detail
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: An aggregator, with its volume, Service and connection Secrets.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                maxLength: 40
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
          spec:
            properties:
              publicUrl:
                maxLength: 300
                pattern: ^https://[-A-Za-z0-9.:\[\]]+/?$
                type: string
                description: 'Where sites reach it. A site keeps the URL that it enrolled at. Default: its name
                  in the cluster.'
              publicTrust:
                description: system, if an ingress ends TLS with a certificate that the sites' systems trust.
                enum:
                - own
                - system
                type: string
                default: own
              extraNames:
                description: Further host names or addresses for its certificate, such as that of an earlier publicUrl.
                items:
                  pattern: ^[A-Za-z0-9:][-A-Za-z0-9.:]*$
                  type: string
                type: array
              service:
                properties:
                  type:
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                    default: ClusterIP
                  nodePort:
                    maximum: 65535
                    minimum: 1
                    type: integer
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                type: object
                x-kubernetes-validations:
                - message: nodePort needs type NodePort or LoadBalancer
                  rule: '!has(self.nodePort) || self.type != ''ClusterIP'''
                default:
                  type: ClusterIP
              storage:
                properties:
                  size:
                    maxLength: 20
                    pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                    type: string
                    default: 5Gi
                  className:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                    description: 'Default: the cluster''s default class.'
                type: object
                x-kubernetes-validations:
                - message: className cannot be changed
                  rule: 'has(self.className) ? has(oldSelf.className) && self.className == oldSelf.className : !has(oldSelf.className)'
                description: The volume of its keys, sites and models.
                default:
                  size: 5Gi
              deletionPolicy:
                description: Whether that volume is deleted with the Federation.
                enum:
                - Retain
                - Delete
                type: string
                default: Retain
              registry:
                pattern: ^s3://[-A-Za-z0-9._/]+$
                type: string
                description: A bucket to keep the models in, instead of the volume.
              registrySecret:
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
                description: A Secret of AWS_ settings for that bucket.
              jobNamespaces:
                description: Namespaces that each get a job's and a viewer's token, in the Secret fedmosaic-aggregator.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                type: array
              resources:
                properties:
                  requests:
                    properties:
                      cpu:
                        maxLength: 20
                        pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                        type: string
                      memory:
                        maxLength: 20
                        pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                        type: string
                    type: object
                  limits:
                    properties:
                      cpu:
                        maxLength: 20
                        pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                        type: string
                      memory:
                        maxLength: 20
                        pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                        type: string
                    type: object
                type: object
                default:
                  requests:
                    cpu: 50m
                    memory: 192Mi
                  limits:
                    memory: 1Gi
            type: object
            default: {}
          status:
            properties:
              observedGeneration:
                type: integer
              conditions:
                items:
                  properties:
                    type:
                      type: string
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    lastTransitionTime:
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              url:
                type: string
              sites:
                type: integer
              online:
                type: integer
              modelVersion:
                type: integer
                description: The promoted one.
            type: object
            default:
              observedGeneration: -1
