apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.blanket-toleration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - pods
      - replicationcontrollers
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      - statefulsets
      - daemonsets
      - replicasets
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jobs
      - cronjobs
      scope: '*'
  variables:
  - name: pod
    expression: >-
      request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({}))
  - name: tolerations
    expression: variables.pod.?spec.?tolerations.orValue([])
  - name: blanket
    expression: >-
      variables.tolerations.filter(t, t.?key.orValue('') == '' && t.?operator.orValue('') == 'Exists'
      && t.?effect.orValue('') in ['', 'NoSchedule', 'NoExecute'])
  - name: violation
    expression: size(variables.blanket) > 0
  - name: oldPod
    expression: >-
      oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject : request.kind.kind ==
      'CronJob' ? oldObject.spec.jobTemplate.spec.template : oldObject.spec.?template.orValue(dyn({}))
  - name: oldTolerations
    expression: variables.oldPod.?spec.?tolerations.orValue([])
  - name: oldBlanket
    expression: >-
      variables.oldTolerations.filter(t, t.?key.orValue('') == '' && t.?operator.orValue('') == 'Exists'
      && t.?effect.orValue('') in ['', 'NoSchedule', 'NoExecute'])
  - name: widened
    expression: >-
      variables.blanket.exists(t, !variables.oldBlanket.exists(old, old.?effect.orValue('') in ['',
      string(t.?effect.orValue(''))] && (!has(old.tolerationSeconds) || has(t.tolerationSeconds))))
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: account
    expression: >-
      variables.pod.?spec.?serviceAccountName.orValue('') == '' ? 'default' : variables.pod.spec.serviceAccountName
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? variables.owners : []
  - name: labels
    expression: variables.pod.?metadata.?labels.orValue({})
  - name: deploymentHash
    expression: '''-'' + variables.labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + variables.labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: workloads
    expression: >-
      [request.kind.kind == 'Pod' && size(variables.owners) > 0 ? '/' : request.kind.kind + '/' +
      string(object.metadata.name)] + variables.believedOwners.map(o, string(o.kind) + '/' + string(o.name))
      + variables.believedOwners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(variables.deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(variables.deploymentHash))) + variables.believedOwners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(variables.rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(variables.rolloutHash))) + variables.believedOwners.map(o, o.kind == 'Job'
      && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"), 'CronJob/' + o.name.substring(0, size(o.name)
      - 9))
  - name: exempt
    expression: >-
      variables.mirrorPod || [{"ns": "^(kube-system)$", "workload": "^(DaemonSet/.*)$", "account":
      "^(.*)$"}].exists(e, request.namespace.matches(e.ns) && variables.account.matches(e.account)
      && variables.workloads.exists(w, w.matches(e.workload)))
  validations:
  - expression: '!variables.violation || !variables.widened || variables.exempt'
    message: >-
      blanket-toleration: a toleration with operator Exists and no key tolerates the taints of every
      pool (pci). Fix: give it the key of the taint that it needs, or exempt the workload in the taint-auditor
      config.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.blanket-toleration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
spec:
  policyName: taint-auditor.blanket-toleration
  validationActions:
  - Deny
  - Audit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.pci.node-update
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - nodes
      - nodes/status
      scope: '*'
    objectSelector:
      matchExpressions:
      - key: node-type
        operator: In
        values:
        - restricted
  variables:
  - name: nodeLabels
    expression: object.metadata.?labels.orValue({})
  - name: inPool
    expression: >-
      ("node-type" in variables.nodeLabels && variables.nodeLabels["node-type"] in ["restricted"])
  - name: taints
    expression: '[{"key": "allow-labeled-pods", "value": "only", "effect": "NoSchedule"}]'
  - name: missingTaints
    expression: >-
      variables.taints.filter(taint, !object.?spec.?taints.orValue([]).exists(t, t.?key.orValue('')
      == taint.key && t.?value.orValue('') == taint.value && t.?effect.orValue('') == taint.effect))
  - name: unprotected
    expression: variables.inPool && size(variables.missingTaints) > 0
  - name: violation
    expression: variables.unprotected
  - name: oldNodeLabels
    expression: oldObject.metadata.?labels.orValue({})
  - name: wasInPool
    expression: >-
      ("node-type" in variables.oldNodeLabels && variables.oldNodeLabels["node-type"] in ["restricted"])
  - name: nodeExempt
    expression: '[].exists(pattern, object.metadata.name.matches(pattern))'
  - name: oldMissingTaints
    expression: >-
      variables.taints.filter(taint, !oldObject.?spec.?taints.orValue([]).exists(t, t.?key.orValue('')
      == taint.key && t.?value.orValue('') == taint.value && t.?effect.orValue('') == taint.effect))
  validations:
  - expression: '!variables.violation || variables.wasInPool || variables.nodeExempt'
    message: >-
      node-missing-taint: this label puts an untainted node in pool pci. Fix: taint it first, with
      kubectl taint node NAME allow-labeled-pods=only:NoSchedule
  - expression: >-
      !variables.violation || !variables.wasInPool || variables.missingTaints.all(taint, taint in
      variables.oldMissingTaints) || variables.nodeExempt
    message: >-
      node-missing-taint: the nodes of pool pci must keep allow-labeled-pods=only:NoSchedule. Fix:
      to retire the node from the pool, drain it and remove the pool's label first.
  - expression: >-
      !variables.wasInPool || variables.inPool || !('system:nodes' in request.userInfo.?groups.orValue([]))
    message: >-
      node-missing-taint: a kubelet may not take its node out of pool pci. Fix: have an administrator
      change the label.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.pci.node-update
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  policyName: taint-auditor.pci.node-update
  validationActions:
  - Deny
  - Audit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.pci.node-registration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - nodes
      scope: '*'
    objectSelector:
      matchExpressions:
      - key: node-type
        operator: In
        values:
        - restricted
  variables:
  - name: nodeLabels
    expression: object.metadata.?labels.orValue({})
  - name: inPool
    expression: >-
      ("node-type" in variables.nodeLabels && variables.nodeLabels["node-type"] in ["restricted"])
  - name: taints
    expression: '[{"key": "allow-labeled-pods", "value": "only", "effect": "NoSchedule"}]'
  - name: missingTaints
    expression: >-
      variables.taints.filter(taint, !object.?spec.?taints.orValue([]).exists(t, t.?key.orValue('')
      == taint.key && t.?value.orValue('') == taint.value && t.?effect.orValue('') == taint.effect))
  - name: unprotected
    expression: variables.inPool && size(variables.missingTaints) > 0
  - name: nodeExempt
    expression: '[].exists(pattern, object.metadata.name.matches(pattern))'
  validations:
  - expression: '!variables.unprotected || variables.nodeExempt'
    message: >-
      node-missing-taint: this node joins pool pci unprotected. Fix: add allow-labeled-pods=only:NoSchedule
      to the node group's template.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.pci.node-registration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  policyName: taint-auditor.pci.node-registration
  validationActions:
  - Warn
  - Audit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.pci.node-name
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: '*'
  matchConditions:
  - name: on-a-guarded-node
    expression: object.spec.?nodeName.orValue('') == params.metadata.name
  variables:
  - name: pod
    expression: >-
      request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({}))
  - name: labels
    expression: variables.pod.?metadata.?labels.orValue({})
  - name: authorized
    expression: >-
      ("pod-type" in variables.labels && variables.labels["pod-type"] in ["authorized"])
  - name: violation
    expression: '!variables.authorized'
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: account
    expression: >-
      variables.pod.?spec.?serviceAccountName.orValue('') == '' ? 'default' : variables.pod.spec.serviceAccountName
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? variables.owners : []
  - name: deploymentHash
    expression: '''-'' + variables.labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + variables.labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: workloads
    expression: >-
      [request.kind.kind == 'Pod' && size(variables.owners) > 0 ? '/' : request.kind.kind + '/' +
      string(object.metadata.name)] + variables.believedOwners.map(o, string(o.kind) + '/' + string(o.name))
      + variables.believedOwners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(variables.deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(variables.deploymentHash))) + variables.believedOwners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(variables.rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(variables.rolloutHash))) + variables.believedOwners.map(o, o.kind == 'Job'
      && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"), 'CronJob/' + o.name.substring(0, size(o.name)
      - 9))
  - name: exempt
    expression: >-
      variables.mirrorPod || [{"ns": "^(kube-system)$", "workload": "^(DaemonSet/.*)$", "account":
      "^(.*)$"}].exists(e, request.namespace.matches(e.ns) && variables.account.matches(e.account)
      && variables.workloads.exists(w, w.matches(e.workload)))
  paramKind:
    apiVersion: v1
    kind: Node
  validations:
  - expression: '!variables.violation || variables.exempt'
    message: >-
      unauthorized-pod: pool pci is only for pods with labels pod-type=authorized, and spec.nodeName
      puts this pod on one of its nodes. Fix: remove nodeName, and let the scheduler place it.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.pci.node-name
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  policyName: taint-auditor.pci.node-name
  validationActions:
  - Deny
  - Audit
  paramRef:
    selector:
      matchExpressions:
      - key: node-type
        operator: In
        values:
        - restricted
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.pci.binding
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - bindings
      - pods/binding
      scope: '*'
  matchConditions:
  - name: not-a-scheduler
    expression: '!(request.userInfo.username in ["system:kube-scheduler"])'
  variables:
  - name: target
    expression: object.target.?name.orValue('')
  paramKind:
    apiVersion: v1
    kind: Node
  validations:
  - expression: '!(variables.target == params.metadata.name)'
    message: >-
      unauthorized-pod: to protect pool pci, only a scheduler may bind a pod to one of its nodes.
      Fix: let the scheduler place it, or add this user to admission.schedulers.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.pci.binding
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  policyName: taint-auditor.pci.binding
  validationActions:
  - Deny
  - Audit
  paramRef:
    selector:
      matchExpressions:
      - key: node-type
        operator: In
        values:
        - restricted
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.pci.relabel
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods
      - pods/status
      scope: '*'
    objectSelector:
      matchExpressions:
      - key: pod-type
        operator: In
        values:
        - authorized
  matchConditions:
  - name: on-a-guarded-node
    expression: object.spec.?nodeName.orValue('') == params.metadata.name
  variables:
  - name: oldPod
    expression: >-
      oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject : request.kind.kind ==
      'CronJob' ? oldObject.spec.jobTemplate.spec.template : oldObject.spec.?template.orValue(dyn({}))
  - name: oldLabels
    expression: variables.oldPod.?metadata.?labels.orValue({})
  - name: wasAuthorized
    expression: >-
      ("pod-type" in variables.oldLabels && variables.oldLabels["pod-type"] in ["authorized"])
  - name: pod
    expression: >-
      request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({}))
  - name: labels
    expression: variables.pod.?metadata.?labels.orValue({})
  - name: authorized
    expression: >-
      ("pod-type" in variables.labels && variables.labels["pod-type"] in ["authorized"])
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: account
    expression: >-
      variables.pod.?spec.?serviceAccountName.orValue('') == '' ? 'default' : variables.pod.spec.serviceAccountName
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? variables.owners : []
  - name: deploymentHash
    expression: '''-'' + variables.labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + variables.labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: workloads
    expression: >-
      [request.kind.kind == 'Pod' && size(variables.owners) > 0 ? '/' : request.kind.kind + '/' +
      string(object.metadata.name)] + variables.believedOwners.map(o, string(o.kind) + '/' + string(o.name))
      + variables.believedOwners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(variables.deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(variables.deploymentHash))) + variables.believedOwners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(variables.rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(variables.rolloutHash))) + variables.believedOwners.map(o, o.kind == 'Job'
      && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"), 'CronJob/' + o.name.substring(0, size(o.name)
      - 9))
  - name: exempt
    expression: >-
      variables.mirrorPod || [{"ns": "^(kube-system)$", "workload": "^(DaemonSet/.*)$", "account":
      "^(.*)$"}].exists(e, request.namespace.matches(e.ns) && variables.account.matches(e.account)
      && variables.workloads.exists(w, w.matches(e.workload)))
  paramKind:
    apiVersion: v1
    kind: Node
  validations:
  - expression: '!variables.wasAuthorized || variables.authorized || variables.exempt'
    message: >-
      unauthorized-pod: pool pci is only for pods with labels pod-type=authorized, and this pod is
      on one of its nodes. Fix: keep its labels, or delete the pod.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.pci.relabel-1
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  policyName: taint-auditor.pci.relabel
  validationActions:
  - Deny
  - Audit
  paramRef:
    selector:
      matchExpressions:
      - key: node-type
        operator: In
        values:
        - restricted
    parameterNotFoundAction: Allow
  matchResources:
    matchPolicy: Equivalent
    objectSelector:
      matchExpressions:
      - key: pod-type
        operator: NotIn
        values:
        - authorized
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.pci.toleration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - pods
      - replicationcontrollers
      scope: '*'
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      - statefulsets
      - daemonsets
      - replicasets
      scope: '*'
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - jobs
      - cronjobs
      scope: '*'
  variables:
  - name: pod
    expression: >-
      request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({}))
  - name: tolerations
    expression: variables.pod.?spec.?tolerations.orValue([])
  - name: taints
    expression: '[{"key": "allow-labeled-pods", "value": "only", "effect": "NoSchedule"}]'
  - name: toleratesPool
    expression: >-
      variables.taints.all(taint, variables.tolerations.exists(t, t.?key.orValue('') in ['', taint.key]
      && t.?effect.orValue('') in ['', taint.effect] && (t.?operator.orValue('') == 'Exists' || t.?operator.orValue('')
      in ['', 'Equal'] && t.?value.orValue('') == taint.value || t.?operator.orValue('') in ['Gt',
      'Lt'] && [string(taint.value), string(t.?value.orValue(''))].all(n, n.matches('^(0|-?[1-9][0-9]{0,18})$')
      && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808' : size(n) < 19 || n <= '9223372036854775807'))
      && (t.operator == 'Gt' ? int(taint.value) > int(t.value) : int(taint.value) < int(t.value)))))
  - name: labels
    expression: variables.pod.?metadata.?labels.orValue({})
  - name: authorized
    expression: >-
      ("pod-type" in variables.labels && variables.labels["pod-type"] in ["authorized"])
  - name: violation
    expression: >-
      variables.tolerations.exists(t, t.?key.orValue('') != '' && variables.taints.exists(taint, t.?key.orValue('')
      in ['', taint.key] && t.?effect.orValue('') in ['', taint.effect] && (t.?operator.orValue('')
      == 'Exists' || t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value
      || t.?operator.orValue('') in ['Gt', 'Lt'] && [string(taint.value), string(t.?value.orValue(''))].all(n,
      n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808'
      : size(n) < 19 || n <= '9223372036854775807')) && (t.operator == 'Gt' ? int(taint.value) > int(t.value)
      : int(taint.value) < int(t.value))))) && variables.toleratesPool && !variables.authorized
  - name: oldPod
    expression: >-
      oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject : request.kind.kind ==
      'CronJob' ? oldObject.spec.jobTemplate.spec.template : oldObject.spec.?template.orValue(dyn({}))
  - name: oldLabels
    expression: variables.oldPod.?metadata.?labels.orValue({})
  - name: wasAuthorized
    expression: >-
      ("pod-type" in variables.oldLabels && variables.oldLabels["pod-type"] in ["authorized"])
  - name: oldTolerations
    expression: variables.oldPod.?spec.?tolerations.orValue([])
  - name: oldViolation
    expression: >-
      !variables.wasAuthorized && variables.taints.all(taint, variables.oldTolerations.exists(t, t.?key.orValue('')
      in ['', taint.key] && t.?effect.orValue('') in ['', taint.effect] && (t.?operator.orValue('')
      == 'Exists' || t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value
      || t.?operator.orValue('') in ['Gt', 'Lt'] && [string(taint.value), string(t.?value.orValue(''))].all(n,
      n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808'
      : size(n) < 19 || n <= '9223372036854775807')) && (t.operator == 'Gt' ? int(taint.value) > int(t.value)
      : int(taint.value) < int(t.value))))) && variables.oldTolerations.exists(t, t.?key.orValue('')
      != '' && variables.taints.exists(taint, t.?key.orValue('') in ['', taint.key] && t.?effect.orValue('')
      in ['', taint.effect] && (t.?operator.orValue('') == 'Exists' || t.?operator.orValue('') in
      ['', 'Equal'] && t.?value.orValue('') == taint.value || t.?operator.orValue('') in ['Gt', 'Lt']
      && [string(taint.value), string(t.?value.orValue(''))].all(n, n.matches('^(0|-?[1-9][0-9]{0,18})$')
      && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808' : size(n) < 19 || n <= '9223372036854775807'))
      && (t.operator == 'Gt' ? int(taint.value) > int(t.value) : int(taint.value) < int(t.value)))))
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: account
    expression: >-
      variables.pod.?spec.?serviceAccountName.orValue('') == '' ? 'default' : variables.pod.spec.serviceAccountName
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? variables.owners : []
  - name: deploymentHash
    expression: '''-'' + variables.labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + variables.labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: workloads
    expression: >-
      [request.kind.kind == 'Pod' && size(variables.owners) > 0 ? '/' : request.kind.kind + '/' +
      string(object.metadata.name)] + variables.believedOwners.map(o, string(o.kind) + '/' + string(o.name))
      + variables.believedOwners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(variables.deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(variables.deploymentHash))) + variables.believedOwners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(variables.rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(variables.rolloutHash))) + variables.believedOwners.map(o, o.kind == 'Job'
      && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"), 'CronJob/' + o.name.substring(0, size(o.name)
      - 9))
  - name: exempt
    expression: >-
      variables.mirrorPod || [{"ns": "^(kube-system)$", "workload": "^(DaemonSet/.*)$", "account":
      "^(.*)$"}].exists(e, request.namespace.matches(e.ns) && variables.account.matches(e.account)
      && variables.workloads.exists(w, w.matches(e.workload)))
  validations:
  - expression: '!variables.violation || variables.oldViolation || variables.exempt'
    message: >-
      unauthorized-toleration: pool pci is only for pods with labels pod-type=authorized, and this
      pod tolerates its taints. Fix: remove the toleration for allow-labeled-pods=only:NoSchedule.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.pci.toleration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  policyName: taint-auditor.pci.toleration
  validationActions:
  - Deny
  - Audit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.pci.toleration-relabel
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods
      - pods/status
      scope: '*'
    objectSelector:
      matchExpressions:
      - key: pod-type
        operator: In
        values:
        - authorized
  variables:
  - name: oldPod
    expression: >-
      oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject : request.kind.kind ==
      'CronJob' ? oldObject.spec.jobTemplate.spec.template : oldObject.spec.?template.orValue(dyn({}))
  - name: oldLabels
    expression: variables.oldPod.?metadata.?labels.orValue({})
  - name: wasAuthorized
    expression: >-
      ("pod-type" in variables.oldLabels && variables.oldLabels["pod-type"] in ["authorized"])
  - name: pod
    expression: >-
      request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({}))
  - name: labels
    expression: variables.pod.?metadata.?labels.orValue({})
  - name: authorized
    expression: >-
      ("pod-type" in variables.labels && variables.labels["pod-type"] in ["authorized"])
  - name: taints
    expression: '[{"key": "allow-labeled-pods", "value": "only", "effect": "NoSchedule"}]'
  - name: tolerations
    expression: variables.pod.?spec.?tolerations.orValue([])
  - name: toleratesPool
    expression: >-
      variables.taints.all(taint, variables.tolerations.exists(t, t.?key.orValue('') in ['', taint.key]
      && t.?effect.orValue('') in ['', taint.effect] && (t.?operator.orValue('') == 'Exists' || t.?operator.orValue('')
      in ['', 'Equal'] && t.?value.orValue('') == taint.value || t.?operator.orValue('') in ['Gt',
      'Lt'] && [string(taint.value), string(t.?value.orValue(''))].all(n, n.matches('^(0|-?[1-9][0-9]{0,18})$')
      && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808' : size(n) < 19 || n <= '9223372036854775807'))
      && (t.operator == 'Gt' ? int(taint.value) > int(t.value) : int(taint.value) < int(t.value)))))
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: account
    expression: >-
      variables.pod.?spec.?serviceAccountName.orValue('') == '' ? 'default' : variables.pod.spec.serviceAccountName
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? variables.owners : []
  - name: deploymentHash
    expression: '''-'' + variables.labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + variables.labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: workloads
    expression: >-
      [request.kind.kind == 'Pod' && size(variables.owners) > 0 ? '/' : request.kind.kind + '/' +
      string(object.metadata.name)] + variables.believedOwners.map(o, string(o.kind) + '/' + string(o.name))
      + variables.believedOwners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(variables.deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(variables.deploymentHash))) + variables.believedOwners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(variables.rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(variables.rolloutHash))) + variables.believedOwners.map(o, o.kind == 'Job'
      && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"), 'CronJob/' + o.name.substring(0, size(o.name)
      - 9))
  - name: exempt
    expression: >-
      variables.mirrorPod || [{"ns": "^(kube-system)$", "workload": "^(DaemonSet/.*)$", "account":
      "^(.*)$"}].exists(e, request.namespace.matches(e.ns) && variables.account.matches(e.account)
      && variables.workloads.exists(w, w.matches(e.workload)))
  validations:
  - expression: >-
      !variables.wasAuthorized || variables.authorized || !variables.toleratesPool || variables.exempt
    message: >-
      unauthorized-toleration: this pod tolerates the taints of pool pci, which is only for pods with
      labels pod-type=authorized. Fix: keep its labels, or delete the pod.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.pci.toleration-relabel-1
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  policyName: taint-auditor.pci.toleration-relabel
  validationActions:
  - Deny
  - Audit
  matchResources:
    matchPolicy: Equivalent
    objectSelector:
      matchExpressions:
      - key: pod-type
        operator: NotIn
        values:
        - authorized
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: taint-auditor.pci.add-tolerations
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: '*'
    objectSelector:
      matchExpressions:
      - key: pod-type
        operator: In
        values:
        - authorized
  variables:
  - name: pod
    expression: >-
      request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({}))
  - name: labels
    expression: variables.pod.?metadata.?labels.orValue({})
  - name: authorized
    expression: >-
      ("pod-type" in variables.labels && variables.labels["pod-type"] in ["authorized"])
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: taints
    expression: '[{"key": "allow-labeled-pods", "value": "only", "effect": "NoSchedule"}]'
  - name: tolerations
    expression: variables.pod.?spec.?tolerations.orValue([])
  - name: lacking
    expression: >-
      variables.authorized && !variables.mirrorPod ? variables.taints.filter(taint, !variables.tolerations.exists(t,
      t.?key.orValue('') in ['', taint.key] && t.?effect.orValue('') in ['', taint.effect] && (t.?operator.orValue('')
      == 'Exists' || t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value
      || t.?operator.orValue('') in ['Gt', 'Lt'] && [string(taint.value), string(t.?value.orValue(''))].all(n,
      n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808'
      : size(n) < 19 || n <= '9223372036854775807')) && (t.operator == 'Gt' ? int(taint.value) > int(t.value)
      : int(taint.value) < int(t.value))))) : []
  reinvocationPolicy: IfNeeded
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        (size(variables.lacking) > 0 && !has(object.spec.tolerations) ? [JSONPatch{op: 'add', path:
        '/spec/tolerations', value: []}] : []) + variables.lacking.map(taint, JSONPatch{op: 'add',
        path: '/spec/tolerations/-', value: {'key': string(taint.key), 'operator': 'Equal', 'value':
        string(taint.value), 'effect': string(taint.effect)}})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.pci.add-tolerations
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  policyName: taint-auditor.pci.add-tolerations
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: taint-auditor.pci.add-taints
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
    - apiGroups:
      - ''
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - nodes
      scope: '*'
    objectSelector:
      matchExpressions:
      - key: node-type
        operator: In
        values:
        - restricted
  variables:
  - name: nodeLabels
    expression: object.metadata.?labels.orValue({})
  - name: inPool
    expression: >-
      ("node-type" in variables.nodeLabels && variables.nodeLabels["node-type"] in ["restricted"])
  - name: taints
    expression: '[{"key": "allow-labeled-pods", "value": "only", "effect": "NoSchedule"}]'
  - name: missingTaints
    expression: >-
      variables.taints.filter(taint, !object.?spec.?taints.orValue([]).exists(t, t.?key.orValue('')
      == taint.key && t.?value.orValue('') == taint.value && t.?effect.orValue('') == taint.effect))
  - name: unprotected
    expression: variables.inPool && size(variables.missingTaints) > 0
  - name: nodeExempt
    expression: '[].exists(pattern, object.metadata.name.matches(pattern))'
  reinvocationPolicy: IfNeeded
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !variables.unprotected || variables.nodeExempt ? [] : [JSONPatch{op: 'add', path: '/spec/taints',
        value: object.?spec.?taints.orValue([]).filter(t, !variables.missingTaints.exists(taint, taint.key
        == t.?key.orValue('') && taint.effect == t.?effect.orValue(''))) + variables.missingTaints}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.pci.add-taints
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/pool: pci
spec:
  policyName: taint-auditor.pci.add-taints
