apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
configurations:
  - references.yaml
images:
  # Put your own registry here, then run `kubectl apply -k manifests`.
  - name: berth
    newName: registry.example/berth
