# Optional. Lets the watchdog delete Admiralty's proxy pods before their Target, so that their delegate
# pods in the other cluster go too. RBAC cannot tell those from others: this role can delete any pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oc-watchdog-proxy-pods
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oc-watchdog-proxy-pods
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oc-watchdog-proxy-pods
subjects:
  - kind: ServiceAccount
    name: oc-watchdog
    namespace: default
