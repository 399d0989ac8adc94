# Only for volumes.erase_retained. Kubernetes has no verb "erase": marker-policy.yaml asks for it
# before it lets the watchdog change a Released volume's reclaim policy from Retain to Delete.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oc-watchdog-erase
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [erase]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oc-watchdog-erase
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oc-watchdog-erase
subjects:
  - kind: ServiceAccount
    name: oc-watchdog
    namespace: default
