# Limits the watchdog's right to patch namespaces and volumes to the two annotations of `keep`,
# and its right to patch Targets to emptying them. It needs Kubernetes 1.30 or later.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: oc-watchdog-markers
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [namespaces, persistentvolumes], operations: [UPDATE] }
      - { apiGroups: [multicluster.admiralty.io], apiVersions: ["*"], resources: [targets], operations: [UPDATE] }
  matchConditions:
    - name: by-the-watchdog
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:oc-watchdog$')
  variables:
    - { name: markers, expression: "['oc-watchdog/keep', 'oc-watchdog/kept-by-order']" }
    - name: isEmptied
      expression: >-
        request.resource.resource == 'targets' && !has(object.spec.self) && !has(object.spec.kubeconfigSecret)
    - { name: before, expression: "oldObject.metadata.?annotations.orValue({})" }
    - { name: after, expression: "object.metadata.?annotations.orValue({})" }
  validations:
    - message: oc-watchdog may change only its keep marker
      expression: >-
        (variables.isEmptied || object.spec == oldObject.spec)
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
