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
  # Admiralty's proxy pods go before their Target, so that their delegates in the other cluster go too.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, delete]
  # The cluster's last Target is emptied before it is deleted, or Admiralty would not notice.
  - apiGroups: [multicluster.admiralty.io]
    resources: [targets]
    verbs: [patch]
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
