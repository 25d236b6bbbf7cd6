# Each broker advertises its node's address and takes its zone as its rack.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
  namespace: streaming
spec:
  replicas: 3
  serviceName: kafka
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: kafka }
  template:
    metadata:
      labels:
        app: kafka
        enrichment.zncdata.dev/enable: 'true'
      annotations:
        berth.dev/address-types: ExternalIP,InternalIP
    spec:
      securityContext: { fsGroup: 1000 }
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: { app: kafka }
      containers:
        - name: kafka
          image: apache/kafka:3.9.1
          ports:
            - { name: clients, containerPort: 9092, hostPort: 9092 }
            - { name: quorum, containerPort: 9093 }
          env:
            - name: NODE_ADDRESS
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['enrichment.zncdata.dev/node-address']
            - name: KAFKA_BROKER_RACK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['topology.kubernetes.io/zone']
            - name: KAFKA_NODE_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - name: KAFKA_ADVERTISED_LISTENERS
              value: PLAINTEXT://$(NODE_ADDRESS):9092
            - name: KAFKA_LISTENERS
              value: PLAINTEXT://:9092,CONTROLLER://:9093
            - name: KAFKA_PROCESS_ROLES
              value: broker,controller
            - name: KAFKA_CONTROLLER_LISTENER_NAMES
              value: CONTROLLER
            - name: KAFKA_CONTROLLER_QUORUM_VOTERS
              value: 0@kafka-0.kafka:9093,1@kafka-1.kafka:9093,2@kafka-2.kafka:9093
            - name: KAFKA_LOG_DIRS
              value: /var/lib/kafka/data/log
          volumeMounts:
            - { name: data, mountPath: /var/lib/kafka/data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        storageClassName: zonal
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: kafka
  namespace: streaming
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: kafka }
  ports:
    - { name: quorum, port: 9093 }
