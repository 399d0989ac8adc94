# Limits the watchdog's right to patch namespaces and volumes to the two annotations of `keep`.
# It needs Kubernetes 1.30 or later.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: oc-watchdog-markers
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces, persistentvolumes], operations: [UPDATE] }
  matchConditions:
    - name: by-the-watchdog
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:oc-watchdog$')
  variables:
    - { name: markers, expression: "['oc-watchdog/keep', 'oc-watchdog/kept-by-order']" }
    - { name: before, expression: "oldObject.metadata.?annotations.orValue({})" }
    - { name: after, expression: "object.metadata.?annotations.orValue({})" }
  validations:
    - message: oc-watchdog may change only its keep marker
      expression: >-
        object.spec == oldObject.spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && variables.before.all(key, key in variables.markers || key in variables.after)
        && variables.after.all(key, key in variables.markers
          || (key in variables.before && variables.before[key] == variables.after[key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: oc-watchdog-markers
spec:
  policyName: oc-watchdog-markers
  validationActions: [Deny]
