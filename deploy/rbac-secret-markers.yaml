# Only for sites that put keep markers on the kubeconfig Secrets of Admiralty's Targets. The watchdog asks
# only for their metadata, but RBAC cannot say so: THIS ROLE CAN READ ANY SECRET IN THE CLUSTER.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oc-watchdog-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oc-watchdog-secrets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oc-watchdog-secrets
subjects:
  - kind: ServiceAccount
    name: oc-watchdog
    namespace: default
