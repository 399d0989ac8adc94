# Appended, so that oc-datacenter stays the container that kubectl picks by default.
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: oc-watchdog
    image: oc-watchdog
    # Without --wait-for-settings, wrong settings would end it, and so take oc-datacenter out of its Service.
    # The component in live/ removes --dry-run.
    args: [run, --wait-for-settings, --dry-run]
    env:
      - { name: OC_WATCHDOG_CONFIG, value: /etc/oc-watchdog/watchdog.toml }
      - { name: OC_WATCHDOG_HTTP__LISTEN, value: "0.0.0.0:9788" }
      - { name: OC_WATCHDOG_LOG__FORMAT, value: json }
    ports:
      - { name: oc-watchdog, containerPort: 9788 }
    # No readiness or startup probe: a pod is ready only when all its containers are, so either
    # would take oc-datacenter out of its Service whenever the watchdog could not reach a backend.
    livenessProbe:
      httpGet: { path: /healthz, port: oc-watchdog }
      initialDelaySeconds: 30
      periodSeconds: 30
      timeoutSeconds: 5
    # `kubectl exec … explain` shares this limit with the daemon.
    resources:
      requests: { cpu: 10m, memory: 64Mi }
      limits: { cpu: "1", memory: 256Mi }
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      runAsGroup: 65532
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: { drop: [ALL] }
      seccompProfile: { type: RuntimeDefault }
    volumeMounts:
      - { name: oc-watchdog-settings, mountPath: /etc/oc-watchdog, readOnly: true }
      - { name: oc-watchdog-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true }
