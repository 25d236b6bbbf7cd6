apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    kubeslice.io/slice: red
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
