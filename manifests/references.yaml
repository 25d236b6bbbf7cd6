# Tells kustomize where else these objects are named, so that an overlay may set `namespace`,
# `namePrefix` or `nameSuffix`.
nameReference:
  - kind: Namespace
    fieldSpecs:
      - { kind: Deployment, path: spec/template/spec/containers/args }
      - kind: MutatingWebhookConfiguration
        path: webhooks/namespaceSelector/matchExpressions/values
      - kind: ValidatingAdmissionPolicy
        path: spec/matchConstraints/namespaceSelector/matchExpressions/values
  - kind: Secret
    fieldSpecs:
      - { kind: Deployment, path: spec/template/spec/containers/env/value }
  - kind: Service
    fieldSpecs:
      - { kind: Deployment, path: spec/template/spec/containers/env/value }
  - kind: Deployment
    fieldSpecs:
      - { kind: Role, path: rules/resourceNames }
  - kind: Lease
    fieldSpecs:
      - { kind: Role, path: rules/resourceNames }
  - kind: MutatingWebhookConfiguration
    fieldSpecs:
      - { kind: ClusterRole, path: rules/resourceNames }
      - { kind: Deployment, path: spec/template/spec/containers/env/value }
  - kind: ValidatingAdmissionPolicy
    fieldSpecs:
      - { kind: ValidatingAdmissionPolicyBinding, path: spec/policyName }
  - kind: PriorityLevelConfiguration
    fieldSpecs:
      - { kind: FlowSchema, path: spec/priorityLevelConfiguration/name }
  - kind: ServiceAccount
    fieldSpecs:
      - { kind: FlowSchema, path: spec/rules/subjects/serviceAccount }
