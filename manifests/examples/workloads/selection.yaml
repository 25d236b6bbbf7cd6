# Its disk is in zone-b, so it gets the NodePool "storage", and its preference for zone-a has to go.
apiVersion: v1
kind: Pod
metadata:
  name: warehouse
  namespace: analytics
spec:
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 50
          preference:
            matchExpressions:
              - { key: topology.kubernetes.io/zone, operator: In, values: [zone-a] }
  containers:
    - name: database
      image: postgres:17
      resources: { requests: { cpu: '4', memory: 16Gi } }
  volumes:
    - name: data
      persistentVolumeClaim: { claimName: warehouse }
---
# It asks for the pool "gpu" but does not tolerate its taint, so no pool fits.
apiVersion: v1
kind: Pod
metadata:
  name: training
  namespace: analytics
spec:
  nodeSelector: { example.com/node-group: gpu }
  containers:
    - name: train
      image: python:3.13
      resources: { limits: { nvidia.com/gpu: '1' } }
