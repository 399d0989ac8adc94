# Only for admiralty.unstick_after. These rights reach far: they can read and change any Secret or pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: oc-watchdog-unstick
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, get, patch, delete]
  - apiGroups: [""]
    resources: [secrets, configmaps, services]
    verbs: [list, patch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: oc-watchdog-unstick
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: oc-watchdog-unstick
subjects:
  - kind: ServiceAccount
    name: oc-watchdog
    namespace: default
