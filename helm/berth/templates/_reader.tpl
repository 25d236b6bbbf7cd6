{{- define "berth.readerRules" -}}
- { apiGroups: [''], resources: [namespaces, nodes, persistentvolumes], verbs: [get, list] }
- { apiGroups: [''], resources: [limitranges, resourcequotas], verbs: [list] }
- { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list] }
- { apiGroups: [networking.kubeslice.io], resources: [slices, slicegateways], verbs: [get, list] }
- { apiGroups: [karpenter.sh], resources: [nodepools, provisioners], verbs: [get, list] }
- { apiGroups: [slo.koordinator.sh], resources: [nodemetrics], verbs: [get, list] }
- apiGroups: [admissionregistration.k8s.io]
  resources:
    - mutatingwebhookconfigurations
    - mutatingadmissionpolicies
    - mutatingadmissionpolicybindings
    - validatingadmissionpolicies
    - validatingadmissionpolicybindings
  verbs: [get, list]
{{- end }}
