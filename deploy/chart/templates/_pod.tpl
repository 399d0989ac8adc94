{{/* The pod template of the Deployment, or of the CronJob. */}}
{{- define "oc-watchdog.pod" -}}
{{- $secret := required "existingSecret must name the Secret with this site's connections" .Values.existingSecret -}}
{{- $isJob := (.Values.cronJob).schedule -}}
metadata:
  labels:
    {{- include "oc-watchdog.labels" (list . .Values.podLabels) | nindent 4 }}
  annotations:
    # New settings start a new pod. If they are wrong it never gets ready, and the old one stays.
    checksum/settings: {{ toToml .Values.settings | sha256sum | quote }}
    {{- with .Values.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  serviceAccountName: {{ include "oc-watchdog.account" . | quote }}
  # The account may be one that gives its pods no token unless they ask.
  automountServiceAccountToken: true
  enableServiceLinks: false
  {{- if $isJob }}
  restartPolicy: Never
  {{- end }}
  {{- with pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- with .Values.priorityClassName }}
  priorityClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.podSecurityContext }}
  securityContext:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: oc-watchdog
      {{- if .Values.image.digest }}
      image: "{{ .Values.image.repository }}@{{ .Values.image.digest }}"
      {{- else }}
      image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
      {{- end }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      envFrom:
        - secretRef: { name: {{ quote $secret }} }
      env:
        - { name: OC_WATCHDOG_CONFIG, value: /etc/oc-watchdog/watchdog.toml }
        - { name: OC_WATCHDOG_HTTP__LISTEN, value: "0.0.0.0:9788" }
        # Lets a setting name a file of the Secret without a path.
        - { name: CREDENTIALS_DIRECTORY, value: /run/secrets/oc-watchdog }
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if $isJob }}
      args: [scan{{ if not .Values.dryRun }}, --apply, --wait, 2m{{ end }}]
      {{- else }}
      args: [run, --wait-for-settings{{ if .Values.dryRun }}, --dry-run{{ end }}]
      ports:
        - { name: oc-watchdog, containerPort: 9788 }
      livenessProbe:
        httpGet: { path: /healthz, port: oc-watchdog }
        initialDelaySeconds: 30
        periodSeconds: 30
        timeoutSeconds: 5
      readinessProbe:
        httpGet: { path: /readyz, port: oc-watchdog }
        periodSeconds: 10
        timeoutSeconds: 5
      {{- end }}
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        {{- range $key, $value := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- if not (hasKey ($.Values.podSecurityContext | default dict) $key) }}
        {{ $key }}: {{ toJson $value }}
        {{- end }}
        {{- end }}
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: settings, mountPath: /etc/oc-watchdog, readOnly: true }
        - { name: secret, mountPath: /run/secrets/oc-watchdog, readOnly: true }
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: settings
      configMap: { name: {{ include "oc-watchdog.name" . }} }
    - name: secret
      secret: { secretName: {{ quote $secret }} }
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}
