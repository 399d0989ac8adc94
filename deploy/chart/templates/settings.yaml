{{- range $server, $keys := .Values.settings.minio }}
{{- if and (kindIs "map" $keys) (hasKey $keys "secret_key") }}
{{- fail (printf "settings.minio.%s.secret_key would be stored in a ConfigMap; put it in the Secret as OC_WATCHDOG_MINIO__%s__SECRET_KEY" $server (upper $server)) }}
{{- end }}
{{- end }}
{{- if or (dig "notify" "url" "" .Values.settings) (contains "@" (dig "mongo" "url" "" .Values.settings)) }}
{{- fail "settings.notify.url, or a settings.mongo.url with a login, would be stored in a ConfigMap; put it in the Secret as OC_WATCHDOG_NOTIFY__URL or OC_WATCHDOG_MONGO__URL" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "oc-watchdog.metadata" (list . (include "oc-watchdog.name" .) dict) }}
data:
  watchdog.toml: |
    {{- toToml .Values.settings | nindent 4 }}
