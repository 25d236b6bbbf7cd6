# Two node groups of an autoscaler. Karpenter's NodePools and Provisioners need no entry here.
selection:
  enabled: true
  pools:
    - name: general
      weight: 10
      labels: { example.com/node-group: general }
      requirements:
        - { key: topology.kubernetes.io/zone, operator: In, values: [zone-a, zone-c] }
      limits: { cpu: 200 }
      nodeSize: { cpu: 7500m, memory: 28Gi }
    - name: gpu
      labels: { example.com/node-group: gpu }
      taints:
        - { key: nvidia.com/gpu, effect: NoSchedule }
      nodeSize: { cpu: 31, memory: 120Gi, nvidia.com/gpu: 4 }
