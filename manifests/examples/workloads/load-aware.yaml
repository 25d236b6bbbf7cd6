apiVersion: v1
kind: Pod
metadata:
  name: encoder
  namespace: render
spec:
  containers:
    - name: encoder
      image: busybox:1.37
      command: [sleep, infinity]
      resources:
        requests: { cpu: 500m }
