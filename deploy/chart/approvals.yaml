# A decision is a ConfigMap that "drydock $VERB" creates with its author's own credentials. This policy lets only those who may
# $VERB create one, and only under their own name. The worker counts no $PLURAL unless the policy is in force.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "drydock-$PLURAL.$NAMESPACE"}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "$NAMESPACE"}}
    objectSelector: {matchExpressions: [{key: $LABEL, operator: Exists}]}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE], scope: Namespaced}]
  validations:
    - expression: >-
        request.operation == 'CREATE' || object.data == oldObject.data &&
        object.metadata.labels['$LABEL'] == oldObject.metadata.?labels[?'$LABEL'].orValue('')
      reason: Forbidden
      message: a decision on a Drydock operation cannot be changed
    - expression: request.operation != 'CREATE' || object.data.user == request.userInfo.username
      reason: Forbidden
      message: a decision on a Drydock operation must name the user who makes it
    - expression: >-
        request.operation != 'CREATE' ||
        authorizer.group('drydock.io').resource(object.data.resource).namespace(request.namespace).name(object.data.target).check('$VERB').allowed()
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' lacks the verb $VERB on ' + object.data.resource + '.drydock.io/' + object.data.target
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "drydock-$PLURAL.$NAMESPACE"}
spec: {policyName: "drydock-$PLURAL.$NAMESPACE", validationActions: [Deny]}
---
# Bind this Role to those who may $VERB on every target. For one target, copy it and add resourceNames.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: $ROLE, namespace: "$NAMESPACE"}
rules:
  - {apiGroups: [drydock.io], resources: [targets, apps], verbs: [$VERB]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
