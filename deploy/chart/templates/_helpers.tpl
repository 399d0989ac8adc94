{{- define "oc-watchdog.name" -}}
{{- ternary .Release.Name (printf "%s-oc-watchdog" .Release.Name) (contains "oc-watchdog" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{/* The default is not the name in deploy/rbac.yaml, whose account an operator may have for commands. */}}
{{- define "oc-watchdog.account" -}}
{{- if include "oc-watchdog.createsAccount" . -}}
{{ (.Values.serviceAccount).name | default (printf "%s-daemon" (include "oc-watchdog.name" .)) }}
{{- else -}}
{{ required "serviceAccount.name must name the account to use" .Values.serviceAccount.name }}
{{- end -}}
{{- end -}}

{{- define "oc-watchdog.createsAccount" -}}
{{ if ne (toString (.Values.serviceAccount).create) "false" }}yes{{ end }}
{{- end -}}

{{- define "oc-watchdog.selector" -}}
app.kubernetes.io/name: oc-watchdog
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* An object's labels, from a list: the root, and further labels. Nothing overrides the selector. */}}
{{- define "oc-watchdog.labels" -}}
{{- $root := index . 0 -}}
{{- $usual := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $selector := include "oc-watchdog.selector" $root | fromYaml -}}
{{- mergeOverwrite $usual ($root.Values.commonLabels | default dict) (index . 1 | default dict) $selector | toYaml -}}
{{- end -}}

{{/* The metadata of a namespaced object, from a list: the root, the name, and further labels. */}}
{{- define "oc-watchdog.metadata" -}}
{{- $root := index . 0 -}}
metadata:
  name: {{ index . 1 | quote }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "oc-watchdog.labels" (list $root (index . 2)) | nindent 4 }}
{{- end -}}
