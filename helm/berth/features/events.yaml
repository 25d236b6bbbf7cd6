{{- if and (ne (toString (.Values.config.events).enabled) "false") (include "berth.hooks" . | fromYaml).hooks }}
rules:
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
  # An Event shows in `kubectl describe` only if it has the workload's uid.
  - { apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get] }
{{- end }}
