# For a parent chart's `condition: oc-watchdog.enabled`.
enabled: true

# The Secret with this site's connections. Each key that starts with OC_WATCHDOG_ is a setting, such as
# OC_WATCHDOG_MONGO__URL. Any other key is a file that a setting can name, as in ca_file: minio-ca.pem.
existingSecret: ""

# Scan and report, but write nothing. Read the plan before you set this to false.
dryRun: true

# Any key of config/watchdog.toml but the secrets, since these go into a ConfigMap.
settings:
  log:
    format: json
  # To run unattended, for example:
  # retention:
  #   stale: 14d
  #   unclaimed: 30d
  #   rules:
  #     ci: { workflow: ci-.*, namespace: 2h, bucket: 2h }

image:
  repository: oc-watchdog
  # By default the chart's appVersion.
  tag: ""
  # Such as sha256:…. It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Several are safe and need no leader, but one is enough.
replicas: 1

cronJob:
  # Such as "*/15 * * * *". With a schedule, a CronJob runs `scan` and there is no daemon.
  schedule: ""

# `kubectl exec … explain` shares this limit with the daemon.
resources:
  requests: { cpu: 10m, memory: 64Mi }
  limits: { cpu: "1", memory: 256Mi }

# The rights in deploy/rbac.yaml. Those in rbac-unstick.yaml come with settings.admiralty.unstick_after,
# and that in rbac-erase.yaml with settings.volumes.erase_retained.
rbac:
  create: true
  # Obeys keep markers on the kubeconfig Secrets of Admiralty's Targets. It lets the watchdog read ANY Secret.
  secrets: false
  # Deletes Admiralty's proxy pods first, so that their delegates go too. It can delete any pod.
  proxyPods: true

serviceAccount:
  create: true
  # By default RELEASE-daemon. It is required without create, since the role is bound to it.
  name: ""
  annotations: {}

# For the status page and the metrics, which have no login.
service:
  enabled: false
  type: ClusterIP
  port: 9788
  labels: {}
  annotations: {}

# These two need the Prometheus operator. Its selectors may ask for labels.
podMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Where your site serves the docs/ directory, such as https://git.example.org/oc-watchdog/blob/main/docs.
  # Without it each alert's runbook_url is a path in the repository, and not a link.
  docsUrl: ""
  # OcWatchdogNeedsAttention fires when more runs than this have needed attention for six hours.
  attentionThreshold: 0

# A ConfigMap for the dashboard sidecar of Grafana's chart.
dashboard:
  enabled: false
  labels: { grafana_dashboard: "1" }

networkPolicy:
  enabled: false
  # The peers that may read the page and the metrics, such as Prometheus. With none, no pod may.
  from: []
  # Egress rules. With none, egress is left open.
  egress: []

# On every object, and on the pods.
commonLabels: {}
podLabels: {}
podAnnotations: {}
# What it sets, such as runAsUser, takes the place of the container's default.
podSecurityContext: {}
priorityClassName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
