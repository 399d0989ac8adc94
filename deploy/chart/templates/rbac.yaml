{{- if include "oc-watchdog.createsAccount" . -}}
apiVersion: v1
kind: ServiceAccount
{{ include "oc-watchdog.metadata" (list . (include "oc-watchdog.account" .) dict) }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $role := printf "%s:%s" (include "oc-watchdog.name" .) .Release.Namespace }}
---
# The files deploy/rbac*.yaml explain each right, and a test holds this role to them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "oc-watchdog.labels" (list . dict) | nindent 4 }}
rules:
  - { apiGroups: [""], resources: [namespaces, nodes, persistentvolumes], verbs: [list, get, delete] }
  - { apiGroups: [""], resources: [namespaces, persistentvolumes], verbs: [patch] }
  - { apiGroups: [""], resources: [persistentvolumeclaims, pods], verbs: [list] }
  - { apiGroups: [multicluster.admiralty.io], resources: [targets, sources], verbs: [list, get, delete] }
  - { apiGroups: [multicluster.admiralty.io], resources: [targets], verbs: [patch] }
  - { apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: [list, get, delete] }
  - { apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [list] }
  - { apiGroups: [events.k8s.io], resources: [events], verbs: [create, list] }
  {{- if .Values.rbac.secrets }}
  - { apiGroups: [""], resources: [secrets], verbs: [get] }
  {{- end }}
  {{- if .Values.rbac.proxyPods }}
  - { apiGroups: [""], resources: [pods], verbs: [get, delete] }
  {{- end }}
  {{- if eq (dig "volumes" "erase_retained" false .Values.settings | toString | lower) "true" }}
  - { apiGroups: [""], resources: [persistentvolumes], verbs: [erase] }
  {{- end }}
  {{- if dig "admiralty" "unstick_after" "" .Values.settings }}
  - { apiGroups: [""], resources: [pods], verbs: [get, patch, delete] }
  - { apiGroups: [""], resources: [secrets, configmaps, services], verbs: [list, patch] }
  - { apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, patch] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "oc-watchdog.labels" (list . dict) | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "oc-watchdog.account" . | quote }}, namespace: {{ quote .Release.Namespace }} }
{{- /* `helm template` knows the version of Kubernetes, but not which APIs the cluster serves. */}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- $name := printf "%s.%s" (include "oc-watchdog.name" .) .Release.Namespace }}
{{- $account := printf "%s:%s$" .Release.Namespace (include "oc-watchdog.account" .) }}
{{- $labels := printf "\nmetadata:\n  labels:%s\n" (include "oc-watchdog.labels" (list . dict) | nindent 4) }}
---
{{ .Files.Get "files/marker-policy.yaml" | replace "oc-watchdog-markers" $name | replace "[^:]+:oc-watchdog$" $account | replace "\nmetadata:\n" $labels }}
{{- end }}
{{- end }}
