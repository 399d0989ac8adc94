# Limits the watchdog's right to patch namespaces and volumes to the two annotations of `keep`,
# and its right to patch Targets to emptying them. With rbac-erase.yaml it may also change a run's
# Released volume from Retain to Delete. It needs Kubernetes 1.30 or later.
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
    - name: isErased
      expression: >-
        request.resource.resource == 'persistentvolumes'
        && oldObject.spec.persistentVolumeReclaimPolicy == 'Retain'
        && object.spec.persistentVolumeReclaimPolicy == 'Delete'
        && oldObject.?status.?phase.orValue('') in ['Released', 'Failed']
        && 'pv.kubernetes.io/provisioned-by' in oldObject.metadata.?annotations.orValue({})
        && oldObject.spec.?claimRef.?namespace.orValue('').matches('^[0-9a-f-]{36}$')
        && size(object.spec) == size(oldObject.spec)
        && object.spec.all(key, key == 'persistentVolumeReclaimPolicy'
          || (key in oldObject.spec && object.spec[key] == oldObject.spec[key]))
        && authorizer.group('').resource('persistentvolumes').check('erase').allowed()
    - { name: before, expression: "oldObject.metadata.?annotations.orValue({})" }
    - { name: after, expression: "object.metadata.?annotations.orValue({})" }
  validations:
    - message: oc-watchdog may change only its keep marker, unless rbac-erase.yaml lets it erase a Released volume
      expression: >-
        (object.spec == oldObject.spec || variables.isEmptied || variables.isErased)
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
