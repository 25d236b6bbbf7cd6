# The part of Network Service Mesh's registration that Berth reads.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: nsm-mutating-webhook-configuration
webhooks:
  - name: webhook.networkservicemesh.io
    namespaceSelector:
      matchLabels: { kubeslice.io/inject: 'true' }
    rules:
      - { apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods] }
---
# It has the keys and the mesh's sidecar, and slice.yaml has its address.
apiVersion: v1
kind: Pod
metadata:
  name: cart-0
  namespace: shop
  labels: { app: cart, kubeslice.io/pod-type: app, kubeslice.io/slice: red }
  annotations:
    kubeslice.io/status: injected
    ns.networkservicemesh.io: vl3-service-red
    networkservicemesh.io: kernel://vl3-service-red/nsm0
  ownerReferences:
    - { apiVersion: apps/v1, kind: StatefulSet, name: cart, uid: cart, controller: true }
spec:
  nodeName: node-a
  containers:
    - { name: cart, image: redis:7 }
    - name: cmd-nsc
      image: registry.example/cmd-nsc:1
      env:
        - { name: NSM_NETWORK_SERVICES, value: 'kernel://vl3-service-red/nsm0' }
status: { phase: Running, podIP: 10.244.0.7 }
---
# It has the same keys and no sidecar, so it is labelled and not connected.
apiVersion: v1
kind: Pod
metadata:
  name: cart-1
  namespace: shop
  labels: { app: cart, kubeslice.io/pod-type: app, kubeslice.io/slice: red }
  annotations:
    kubeslice.io/status: injected
    ns.networkservicemesh.io: vl3-service-red
    networkservicemesh.io: kernel://vl3-service-red/nsm0
  ownerReferences:
    - { apiVersion: apps/v1, kind: StatefulSet, name: cart, uid: cart, controller: true }
spec:
  nodeName: node-b
  containers:
    - { name: cart, image: redis:7 }
status: { phase: Running, podIP: 10.244.1.4 }
