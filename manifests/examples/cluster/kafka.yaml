apiVersion: v1
kind: Namespace
metadata:
  name: streaming
  labels:
    berth.dev/enrichment: enabled
    berth.dev/volume-topology: override-spread
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: zonal
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
allowedTopologies:
  - matchLabelExpressions:
      - key: topology.kubernetes.io/zone
        values: [zone-a, zone-b, zone-c]
---
# The first broker has run before, and left its disk in zone-b.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-kafka-0
  namespace: streaming
  uid: 6f1d0c52-7a3e-4b89-9d41-0e5c2a8b7f10
  annotations:
    pv.kubernetes.io/bind-completed: 'yes'
spec:
  storageClassName: zonal
  volumeName: disk-kafka-0
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 1Gi }
status:
  phase: Bound
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: disk-kafka-0
spec:
  storageClassName: zonal
  accessModes: [ReadWriteOnce]
  capacity: { storage: 1Gi }
  csi: { driver: disk.example.com, volumeHandle: disk-kafka-0 }
  claimRef:
    namespace: streaming
    name: data-kafka-0
    uid: 6f1d0c52-7a3e-4b89-9d41-0e5c2a8b7f10
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - { key: topology.kubernetes.io/zone, operator: In, values: [zone-b] }
status:
  phase: Bound
