{{- if eq (toString .Values.enabled) "false" }}
{{- fail "enabled=false works only through a parent chart's condition; to stop deleting, set dryRun=true" }}
{{- end }}
{{- if (.Values.cronJob).schedule }}
{{- range list "service" "podMonitor" "prometheusRule" }}
{{- if (index $.Values .).enabled }}
{{- fail (printf "%s.enabled needs the daemon, and cronJob.schedule replaces it" .) }}
{{- end }}
{{- end }}
apiVersion: batch/v1
kind: CronJob
{{ include "oc-watchdog.metadata" (list . (include "oc-watchdog.name" . | trunc 52 | trimSuffix "-") dict) }}
spec:
  schedule: {{ quote .Values.cronJob.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The next job continues what this one could not finish.
      backoffLimit: 0
      # A pod that never starts would otherwise block every later job.
      activeDeadlineSeconds: 3600
      template:
        {{- include "oc-watchdog.pod" . | nindent 8 }}
{{- else }}
apiVersion: apps/v1
kind: Deployment
{{ include "oc-watchdog.metadata" (list . (include "oc-watchdog.name" .) dict) }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "oc-watchdog.selector" . | nindent 6 }}
  template:
    {{- include "oc-watchdog.pod" . | nindent 4 }}
{{- end }}
