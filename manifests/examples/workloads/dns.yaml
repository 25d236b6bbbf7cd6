# Both hosts point at the load balancer that an ingress controller writes into the status.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: storefront
  namespace: storefront
spec:
  defaultBackend:
    service: { name: checkout, port: { number: 443 } }
  rules:
    - host: www.example.com
    - host: '*.preview.example.com'
---
apiVersion: v1
kind: Service
metadata:
  name: checkout
  namespace: storefront
  annotations:
    dns.alpha.kubernetes.io/external: checkout.example.com
    external-dns.kubernetes.io/ttl: 5m
spec:
  type: LoadBalancer
  selector: { app: checkout }
  ports: [{ port: 443 }]
---
# The name points at the internal address of every ready worker.
apiVersion: v1
kind: Service
metadata:
  name: stock
  namespace: storefront
  annotations:
    dns.alpha.kubernetes.io/internal: stock.internal.example.com
spec:
  type: NodePort
  selector: { app: stock }
  ports: [{ port: 8080 }]
---
# The name points at the external address of whichever node runs the pod.
apiVersion: v1
kind: Pod
metadata:
  name: relay
  namespace: storefront
  annotations:
    dns.alpha.kubernetes.io/external: relay.example.com
spec:
  hostNetwork: true
  containers:
    - name: relay
      image: registry.example/relay:1
