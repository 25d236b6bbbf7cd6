apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    kubeslice.io/slice: red
    kubeslice.io/inject: 'true'
---
# Labelled, but the slice does not list it.
apiVersion: v1
kind: Namespace
metadata:
  name: lab
  labels:
    kubeslice.io/slice: red
---
apiVersion: networking.kubeslice.io/v1beta1
kind: Slice
metadata:
  name: red
  namespace: kubeslice-system
status:
  sliceConfig:
    sliceOverlayNetworkDeploymentMode: single-network
    namespaceIsolationProfile:
      applicationNamespaces: [shop]
  appPods:
    - { podNamespace: shop, podName: cart-0, podIp: 10.244.0.7, nsmIp: 10.1.0.5 }
    - { podNamespace: shop, podName: cart-1, podIp: 10.244.1.4 }
