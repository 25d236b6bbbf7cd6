apiVersion: v1
kind: Namespace
metadata:
  name: storefront
  labels:
    berth.dev/dns: enabled
