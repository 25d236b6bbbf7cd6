# A NodePool and a disk, both in zone-b. Selection is turned on by manifests/config/selection.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: analytics
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: storage
spec:
  template:
    spec:
      nodeClassRef: { group: karpenter.k8s.aws, kind: EC2NodeClass, name: default }
      requirements:
        - { key: topology.kubernetes.io/zone, operator: In, values: [zone-b, zone-c] }
status:
  conditions:
    - { type: Ready, status: 'True' }
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: warehouse-disk
spec:
  capacity: { storage: 100Gi }
  accessModes: [ReadWriteOnce]
  csi: { driver: disk.example.com, volumeHandle: warehouse-disk }
  claimRef: { namespace: analytics, name: warehouse }
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - { key: topology.kubernetes.io/zone, operator: In, values: [zone-b] }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: warehouse
  namespace: analytics
  annotations:
    pv.kubernetes.io/bind-completed: 'yes'
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 100Gi } }
  volumeName: warehouse-disk
