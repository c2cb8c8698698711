# RBAC cannot limit the worker to some volumes, or to some of their fields. With this policy it can only hold a volume, and
# put back the reclaim policy that the volume had.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "drydock-holds.$NAME"}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [persistentvolumes], operations: [UPDATE]}]
  matchConditions:
    - {name: worker, expression: 'request.userInfo.username == "$WORKER"'}
  variables:
    - {name: before, expression: dyn(oldObject)}
    - {name: after, expression: dyn(object)}
    - {name: policyBefore, expression: string(variables.before.spec.persistentVolumeReclaimPolicy)}
    - {name: policyAfter, expression: string(variables.after.spec.persistentVolumeReclaimPolicy)}
    - {name: markBefore, expression: "string(variables.before.metadata.?annotations[?'undo.drydock.io/reclaim-policy'].orValue(''))"}
    - {name: markAfter, expression: "string(variables.after.metadata.?annotations[?'undo.drydock.io/reclaim-policy'].orValue(''))"}
    # Each comparison is made in both directions, so that it finds what was added and what was removed.
    - {name: pairs, expression: "[[variables.before, variables.after], [variables.after, variables.before]]"}
  validations:
    # A hold can still be ended after its namespace has been taken off the list.
    - expression: >-
        has(variables.before.spec.claimRef) && variables.before.spec.claimRef.?namespace.orValue('') in $NAMESPACES ||
        variables.markBefore != '' && variables.markAfter == ''
      reason: Forbidden
      message: Drydock may change only volumes that are claimed from apps.namespaces
    - expression: >-
        variables.pairs.all(p,
          p[0].spec.all(k, k == 'persistentVolumeReclaimPolicy' || k in p[1].spec && p[0].spec[k] == p[1].spec[k]) &&
          p[0].metadata.all(k, k in ['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation'] ||
            k in p[1].metadata && p[0].metadata[k] == p[1].metadata[k]) &&
          ['labels', 'annotations'].all(m, !(m in p[0].metadata) || p[0].metadata[m].all(k, k.startsWith('undo.drydock.io/') ||
            m in p[1].metadata && k in p[1].metadata[m] && p[0].metadata[m][k] == p[1].metadata[m][k])))
      reason: Forbidden
      message: Drydock may change only a volume's reclaim policy and its own marks
    - expression: >-
        variables.policyAfter in ['Retain', variables.policyBefore, variables.markBefore] &&
        variables.markAfter in ['', variables.policyBefore, variables.markBefore]
      reason: Forbidden
      message: Drydock may give a volume only the reclaim policy Retain, or the one that it had before it was held
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "drydock-holds.$NAME"}
spec: {policyName: "drydock-holds.$NAME", validationActions: [Deny]}
