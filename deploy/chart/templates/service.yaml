{{- if (.Values.service).enabled -}}
apiVersion: v1
kind: Service
{{ include "oc-watchdog.metadata" (list . (include "oc-watchdog.name" .) .Values.service.labels) }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type | default "ClusterIP" }}
  # A pod is not ready while a backend is down, which is when its page is needed most.
  publishNotReadyAddresses: true
  selector:
    {{- include "oc-watchdog.selector" . | nindent 4 }}
  ports:
    - { name: oc-watchdog, port: {{ .Values.service.port | default 9788 }}, targetPort: oc-watchdog }
{{- end }}
