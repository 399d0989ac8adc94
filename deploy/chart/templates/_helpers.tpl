{{- define "oc-watchdog.name" -}}
{{- ternary .Release.Name (printf "%s-oc-watchdog" .Release.Name) (contains "oc-watchdog" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{/* Not the name in deploy/rbac.yaml, whose account an operator may have for commands. */}}
{{- define "oc-watchdog.account" -}}
{{ include "oc-watchdog.name" . }}-daemon
{{- end -}}

{{- define "oc-watchdog.selector" -}}
app.kubernetes.io/name: oc-watchdog
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "oc-watchdog.labels" -}}
{{ include "oc-watchdog.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The metadata of a namespaced object, from a list: the root, the name, and further labels. */}}
{{- define "oc-watchdog.metadata" -}}
{{- $root := index . 0 -}}
metadata:
  name: {{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "oc-watchdog.labels" $root | nindent 4 }}
    {{- with index . 2 }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}
