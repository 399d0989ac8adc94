# The watchdog's own identity, and every right that a scan needs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: oc-watchdog
  namespace: default
automountServiceAccountToken: false
---
# A pod has one service account, and that one is oc-datacenter's. So the sidecar mounts this token
# instead, and neither container gains the other's rights. Delete the Secret to revoke it.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: oc-watchdog-token
  namespace: default
  annotations:
    kubernetes.io/service-account.name: oc-watchdog
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oc-watchdog
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumes]
    verbs: [list, get, delete]
  # The marker of `oc-watchdog keep`. RBAC cannot limit this to two annotations; marker-policy.yaml does.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumes]
    verbs: [patch]
  # Keep markers on claims and pods, and signs of life.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, pods]
    verbs: [list]
  - apiGroups: [multicluster.admiralty.io]
    resources: [targets, sources]
    verbs: [list, get, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [list, get, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oc-watchdog
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oc-watchdog
subjects:
  - kind: ServiceAccount
    name: oc-watchdog
    namespace: default
---
# For the kubeconfig Secrets of Admiralty's Targets. The watchdog asks only for their metadata, but
# RBAC cannot say so: THIS ROLE CAN READ AND DELETE ANY SECRET IN THE CLUSTER. Without Admiralty,
# cut the file here, or apply it with -l 'oc-watchdog/grant!=secrets'.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oc-watchdog-secrets
  labels:
    oc-watchdog/grant: secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oc-watchdog-secrets
  labels:
    oc-watchdog/grant: secrets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oc-watchdog-secrets
subjects:
  - kind: ServiceAccount
    name: oc-watchdog
    namespace: default
