{{- $name := include "oc-watchdog.name" . }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "oc-watchdog.metadata" (list . $name .Values.podMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "oc-watchdog.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: oc-watchdog
      # The alerts expect this job.
      relabelings:
        - { action: replace, targetLabel: job, replacement: oc-watchdog }
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "oc-watchdog.metadata" (list . $name .Values.prometheusRule.labels) }}
spec:
  {{- $docs := .Values.prometheusRule.docsUrl | default "docs" | trimSuffix "/" }}
  {{- $attention := printf "attention_groups > %d" (.Values.prometheusRule.attentionThreshold | default 0 | int) }}
  {{- .Files.Get "files/alerts.yaml" | replace "attention_groups > 0" $attention | replace "runbook_url: docs/" (printf "runbook_url: %s/" $docs) | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "oc-watchdog.metadata" (list . (printf "%s-dashboard" $name) .Values.dashboard.labels) }}
data:
  oc-watchdog.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
