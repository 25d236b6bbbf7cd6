apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: node-a
      labels:
        kubernetes.io/hostname: node-a
        topology.kubernetes.io/region: region-1
        topology.kubernetes.io/zone: zone-a
    status:
      allocatable: { cpu: '8', memory: 32Gi, pods: '110' }
      addresses:
        - { type: InternalIP, address: 192.0.2.11 }
        - { type: Hostname, address: node-a }
  - apiVersion: v1
    kind: Node
    metadata:
      name: node-b
      labels:
        kubernetes.io/hostname: node-b
        topology.kubernetes.io/region: region-1
        topology.kubernetes.io/zone: zone-b
    status:
      allocatable: { cpu: '8', memory: 32Gi, pods: '110' }
      addresses:
        - { type: InternalIP, address: 192.0.2.12 }
        - { type: Hostname, address: node-b }
  - apiVersion: v1
    kind: Node
    metadata:
      name: node-c
      labels:
        kubernetes.io/hostname: node-c
        topology.kubernetes.io/region: region-1
        topology.kubernetes.io/zone: zone-c
    status:
      allocatable: { cpu: '8', memory: 32Gi, pods: '110' }
      addresses:
        - { type: InternalIP, address: 192.0.2.13 }
        - { type: Hostname, address: node-c }
