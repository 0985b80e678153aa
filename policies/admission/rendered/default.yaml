# For the built-in pool.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.restricted.blanket-toleration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/pools: ''
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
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
  matchConditions:
  - name: has-one
    expression: >-
      (request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({}))).?spec.?tolerations.orValue([]).exists(t, t.?key.orValue('')
      == '' && t.?operator.orValue('') == 'Exists' && t.?effect.orValue('') in ["", "NoSchedule"])
  variables:
  - name: exemptions
    expression: >-
      [{"scope": "kube-system", "names": "^(kube-system/DaemonSet/.* as .*)$", "rules": "blanket-toleration
      unauthorized-pod unauthorized-toleration pod-not-confined", "pools": "^(.*)$"}]
  - name: pod
    expression: >-
      (request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({})))
  - name: tolerations
    expression: dyn(variables).pod.?spec.?tolerations.orValue([])
  - name: blanket
    expression: >-
      dyn(variables).tolerations.filter(t, t.?key.orValue('') == '' && t.?operator.orValue('') ==
      'Exists' && t.?effect.orValue('') in ["", "NoSchedule"])
  - name: oldPod
    expression: >-
      oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject : request.kind.kind ==
      'CronJob' ? oldObject.spec.jobTemplate.spec.template : oldObject.spec.?template.orValue(dyn({}))
  - name: oldBlanket
    expression: >-
      dyn(variables).oldPod.?spec.?tolerations.orValue([]).filter(t, t.?key.orValue('') == '' && t.?operator.orValue('')
      == 'Exists' && t.?effect.orValue('') in ["", "NoSchedule"])
  - name: widened
    expression: >-
      dyn(variables).blanket.exists(t, !dyn(variables).oldBlanket.exists(old, old.?effect.orValue('')
      in ['', string(t.?effect.orValue(''))] && (!has(old.tolerationSeconds) || has(t.tolerationSeconds))))
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? dyn(variables).owners : []
  - name: labels
    expression: dyn(variables).pod.?metadata.?labels.orValue({})
  - name: deploymentHash
    expression: '''-'' + dyn(variables).labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + dyn(variables).labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: names
    expression: >-
      [request.kind.kind == 'Pod' && size(dyn(variables).owners) > 0 ? '/' : request.kind.kind + '/'
      + string(object.metadata.name)] + [dyn(variables).believedOwners].map(owners, owners.map(o,
      string(o.kind) + '/' + string(o.name)) + owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(dyn(variables).deploymentHash))) + owners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(dyn(variables).rolloutHash))) + owners.map(o, o.kind == 'Job' && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"),
      'CronJob/' + o.name.substring(0, size(o.name) - 9)))[0]
  - name: account
    expression: >-
      [dyn(variables).pod].map(pod, string((pod.?spec.?serviceAccountName.orValue('') == '' ? 'default'
      : pod.spec.serviceAccountName)))[0]
  - name: held
    expression: >-
      dyn(variables).exemptions.filter(e, [dyn(variables).names].all(names, e.scope in [string(request.namespace),
      '*'] && names.exists(name, (request.namespace + '/' + name + ' as ' + dyn(variables).account).matches(e.names))))
  - name: runtimeClass
    expression: dyn(variables).pod.?spec.?runtimeClassName.orValue('')
  - name: namespaceDefaults
    expression: >-
      namespaceObject.?metadata.?annotations[?'scheduler.alpha.kubernetes.io/defaultTolerations'].orValue('')
  - name: resources
    expression: >-
      (dyn(variables).pod.?spec.?containers.orValue([]) + dyn(variables).pod.?spec.?initContainers.orValue([]))
      .map(c, c.?resources.?limits.orValue({}).map(name, name.contains('/'), string(name)).join('
      ')) .join(' ').split(' ').filter(name, name != '')
  - name: ifInjected
    expression: >-
      [request.kind.kind != 'Pod' ? [] : (dyn(variables).runtimeClass == '' ? [] : ['RuntimeClass
      ' + dyn(variables).runtimeClass]) + (dyn(variables).namespaceDefaults == '' ? [] : ['the defaultTolerations
      annotation of its namespace']) + dyn(variables).resources.map(name, dyn(variables).tolerations.exists(t,
      t.?key.orValue('') == name), 'its request for ' + name)].map(sources, size(sources) == 0 ? ''
      : ' If its author did not write that toleration, it comes from ' + sources.join(' or ') + ':
      change that instead.')[0]
  - name: onlyOwnerExempt
    expression: >-
      size(dyn(variables).believedOwners) == 0 && [dyn(variables).owners].all(owners, [owners.map(o,
      string(o.kind) + '/' + string(o.name)) + owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(dyn(variables).deploymentHash))) + owners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(dyn(variables).rolloutHash))) + owners.map(o, o.kind == 'Job' && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"),
      'CronJob/' + o.name.substring(0, size(o.name) - 9))].all(names, dyn(variables).exemptions.exists(e,
      e.scope in [string(request.namespace), '*'] && names.exists(name, (request.namespace + '/' +
      name + ' as ' + dyn(variables).account).matches(e.names))))) && size(dyn(variables).owners)
      > 0
  - name: ifNotBelieved
    expression: >-
      dyn(variables).onlyOwnerExempt ? ' Its owner is exempt, which counts only when a known controller
      asks: if ' + request.userInfo.username + ' is one, add it to admission.controllers.' : ''
  - name: ifDebugging
    expression: >-
      request.kind.kind == 'Pod' && object.metadata.name.startsWith('node-debugger-') ? ' For kubectl
      debug node, ask someone who is in admission.breakGlass.' : ''
  validations:
  - expression: >-
      !dyn(variables).widened || dyn(variables).mirrorPod || dyn(variables).held.exists(e, e.rules.contains("blanket-toleration"))
    messageExpression: >-
      !dyn(variables).widened || dyn(variables).mirrorPod || dyn(variables).held.exists(e, e.rules.contains("blanket-toleration"))
      ? '' : "blanket-toleration: a toleration with operator Exists and no key tolerates the taints
      of every pool (restricted). Fix: give it the key of the taint that it needs, or exempt the workload
      in the taint-auditor config." + string(dyn(variables).ifInjected) + string(dyn(variables).ifNotBelieved)
      + string(dyn(variables).ifDebugging)
    message: 'blanket-toleration: run taint-auditor rules blanket-toleration'
  auditAnnotations:
  - key: rule-0
    valueExpression: >-
      !dyn(variables).widened || dyn(variables).mirrorPod || dyn(variables).held.exists(e, e.rules.contains("blanket-toleration"))
      ? '' : string("blanket-toleration")
  - key: setting-0
    valueExpression: >-
      !dyn(variables).widened || dyn(variables).mirrorPod || dyn(variables).held.exists(e, e.rules.contains("blanket-toleration"))
      ? '' : string(dyn(variables).onlyOwnerExempt ? 'controllers' : '')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.restricted.blanket-toleration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
spec:
  policyName: taint-auditor.restricted.blanket-toleration
  validationActions:
  - Warn
  - Audit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.restricted.node-update
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/pools: restricted
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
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
      - UPDATE
      resources:
      - nodes
      - nodes/status
      scope: '*'
  matchConditions:
  - name: changed
    expression: >-
      object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}) || object.?spec.?taints.orValue([])
      != oldObject.?spec.?taints.orValue([])
  variables:
  - name: nodeExemptions
    expression: '[]'
  - name: pools
    expression: >-
      [{"name": dyn("restricted"), "family": dyn(""), "taints": dyn([{"key": "allow-labeled-pods",
      "value": "only", "effect": "NoSchedule"}]), "nodeSelector": dyn([{"key": dyn("node-type"), "operator":
      dyn("In"), "values": dyn(["restricted"])}]), "taintList": dyn("allow-labeled-pods=only:NoSchedule")}]
  - name: nodeMembersByFamily
    expression: '[]'
  - name: nodeLabels
    expression: object.metadata.?labels.orValue({})
  - name: nodePools
    expression: >-
      (dyn(variables).pools + [dyn(variables).nodeMembersByFamily].map(lists, [])[0]).filter(p, [dyn(variables).nodeLabels].all(labels,
      p.nodeSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))))
  - name: nodeTaints
    expression: object.?spec.?taints.orValue([])
  - name: unprotected
    expression: >-
      dyn(variables).nodePools.filter(p, p.taints.exists(taint, !dyn(variables).nodeTaints.exists(t,
      t.?key.orValue('') == taint.key && t.?value.orValue('') == taint.value && t.?effect.orValue('')
      == taint.effect)) && !(dyn(variables).nodeExemptions.exists(e, object.metadata.name.matches(e.names)
      && [p.name, p.family].exists(n, n.replace('{value}', "################################################################").matches(e.pools)))))
  - name: oldNodeMembers
    expression: '[]'
  - name: oldNodeLabels
    expression: oldObject.metadata.?labels.orValue({})
  - name: oldNodePools
    expression: >-
      (dyn(variables).pools + dyn(variables).oldNodeMembers).filter(p, [dyn(variables).oldNodeLabels].all(labels,
      p.nodeSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))))
  - name: joined
    expression: >-
      dyn(variables).unprotected.filter(p, !dyn(variables).oldNodePools.exists(old, old.name == p.name))
  - name: stripped
    expression: >-
      dyn(variables).unprotected.filter(p, dyn(variables).oldNodePools.exists(old, old.name == p.name)
      && p.taints.exists(taint, !dyn(variables).nodeTaints.exists(t, t.?key.orValue('') == taint.key
      && t.?value.orValue('') == taint.value && t.?effect.orValue('') == taint.effect) && oldObject.?spec.?taints.orValue([]).exists(t,
      t.?key.orValue('') == taint.key && t.?value.orValue('') == taint.value && t.?effect.orValue('')
      == taint.effect)))
  - name: left
    expression: >-
      'system:nodes' in request.userInfo.?groups.orValue([]) || request.?subResource.orValue('') ==
      'status' ? dyn(variables).oldNodePools.filter(p, !dyn(variables).nodePools.exists(now, now.name
      == p.name)) : []
  validations:
  - expression: size(dyn(variables).joined) == 0
    messageExpression: >-
      size(dyn(variables).joined) == 0 ? '' : [dyn(variables).joined[0]].map(p, "node-missing-taint:
      pool " + string(p.name) + " would get an untainted node by this label. Fix: taint it first,
      with kubectl taint node " + string(object.metadata.name) + " " + string(p.taintList) + [dyn(variables).joined.map(q,
      !(p.name in [q.name, q.family]), string(q.name))].map(names, size(names) == 0 ? '' : size(names)
      > 20 ? ' Many more pools object.' : ' Also pools: ' + names.join(', '))[0])[0]
    message: 'node-missing-taint: run taint-auditor rules node-missing-taint'
  - expression: size(dyn(variables).stripped) == 0
    messageExpression: >-
      size(dyn(variables).stripped) == 0 ? '' : [dyn(variables).stripped[0]].map(p, "node-missing-taint:
      pool " + string(p.name) + " must keep " + string(p.taintList) + " on its nodes. Fix: to retire
      the node from the pool, drain it and remove the pool's label first." + [dyn(variables).stripped.map(q,
      !(p.name in [q.name, q.family]), string(q.name))].map(names, size(names) == 0 ? '' : size(names)
      > 20 ? ' Many more pools object.' : ' Also pools: ' + names.join(', '))[0])[0]
    message: 'node-missing-taint: run taint-auditor rules node-missing-taint'
  - expression: size(dyn(variables).left) == 0
    messageExpression: >-
      size(dyn(variables).left) == 0 ? '' : [dyn(variables).left[0]].map(p, "node-missing-taint: pool
      " + string(p.name) + " would lose this node, and a kubelet may not do that, nor anyone through
      nodes/status. Fix: have an administrator change the label, with kubectl label node." + [dyn(variables).left.map(q,
      !(p.name in [q.name, q.family]), string(q.name))].map(names, size(names) == 0 ? '' : size(names)
      > 20 ? ' Many more pools object.' : ' Also pools: ' + names.join(', '))[0])[0]
    message: 'node-missing-taint: run taint-auditor rules node-missing-taint'
  auditAnnotations:
  - key: rule-0
    valueExpression: 'size(dyn(variables).joined) == 0 ? '''' : string("node-missing-taint")'
  - key: pools-0
    valueExpression: >-
      size(dyn(variables).joined) == 0 ? '' : string(dyn(variables).joined.map(q, string(q.name)).join('
      '))
  - key: rule-1
    valueExpression: 'size(dyn(variables).stripped) == 0 ? '''' : string("node-missing-taint")'
  - key: pools-1
    valueExpression: >-
      size(dyn(variables).stripped) == 0 ? '' : string(dyn(variables).stripped.map(q, string(q.name)).join('
      '))
  - key: rule-2
    valueExpression: 'size(dyn(variables).left) == 0 ? '''' : string("node-missing-taint")'
  - key: pools-2
    valueExpression: >-
      size(dyn(variables).left) == 0 ? '' : string(dyn(variables).left.map(q, string(q.name)).join('
      '))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.restricted.node-update
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
spec:
  policyName: taint-auditor.restricted.node-update
  validationActions:
  - Warn
  - Audit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.restricted.node-registration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/pools: restricted
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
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
  variables:
  - name: nodeExemptions
    expression: '[]'
  - name: pools
    expression: >-
      [{"name": dyn("restricted"), "family": dyn(""), "taints": dyn([{"key": "allow-labeled-pods",
      "value": "only", "effect": "NoSchedule"}]), "nodeSelector": dyn([{"key": dyn("node-type"), "operator":
      dyn("In"), "values": dyn(["restricted"])}]), "taintList": dyn("allow-labeled-pods=only:NoSchedule")}]
  - name: nodeMembersByFamily
    expression: '[]'
  - name: nodeLabels
    expression: object.metadata.?labels.orValue({})
  - name: nodePools
    expression: >-
      (dyn(variables).pools + [dyn(variables).nodeMembersByFamily].map(lists, [])[0]).filter(p, [dyn(variables).nodeLabels].all(labels,
      p.nodeSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))))
  - name: nodeTaints
    expression: object.?spec.?taints.orValue([])
  - name: unprotected
    expression: >-
      dyn(variables).nodePools.filter(p, p.taints.exists(taint, !dyn(variables).nodeTaints.exists(t,
      t.?key.orValue('') == taint.key && t.?value.orValue('') == taint.value && t.?effect.orValue('')
      == taint.effect)) && !(dyn(variables).nodeExemptions.exists(e, object.metadata.name.matches(e.names)
      && [p.name, p.family].exists(n, n.replace('{value}', "################################################################").matches(e.pools)))))
  validations:
  - expression: size(dyn(variables).unprotected) == 0
    messageExpression: >-
      size(dyn(variables).unprotected) == 0 ? '' : [dyn(variables).unprotected[0]].map(p, "node-missing-taint:
      this node joins pool " + string(p.name) + " unprotected. Fix: add " + string(p.taintList) +
      " to the node group's template." + [dyn(variables).unprotected.map(q, !(p.name in [q.name, q.family]),
      string(q.name))].map(names, size(names) == 0 ? '' : size(names) > 20 ? ' Many more pools object.'
      : ' Also pools: ' + names.join(', '))[0])[0]
    message: 'node-missing-taint: run taint-auditor rules node-missing-taint'
  auditAnnotations:
  - key: rule-0
    valueExpression: 'size(dyn(variables).unprotected) == 0 ? '''' : string("node-missing-taint")'
  - key: pools-0
    valueExpression: >-
      size(dyn(variables).unprotected) == 0 ? '' : string(dyn(variables).unprotected.map(q, string(q.name)).join('
      '))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.restricted.node-registration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
spec:
  policyName: taint-auditor.restricted.node-registration
  validationActions:
  - Warn
  - Audit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.restricted.node-name
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/pools: restricted
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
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
  matchConditions:
  - name: on-this-node
    expression: object.spec.?nodeName.orValue('') == params.metadata.name
  variables:
  - name: exemptions
    expression: >-
      [{"scope": "kube-system", "names": "^(kube-system/DaemonSet/.* as .*)$", "rules": "blanket-toleration
      unauthorized-pod unauthorized-toleration pod-not-confined", "pools": "^(.*)$"}]
  - name: pools
    expression: >-
      [{"name": dyn("restricted"), "family": dyn(""), "nodeSelector": dyn([{"key": dyn("node-type"),
      "operator": dyn("In"), "values": dyn(["restricted"])}]), "podSelector": dyn([{"key": dyn("pod-type"),
      "operator": dyn("In"), "values": dyn(["authorized"])}]), "namespaces": dyn(""), "accounts":
      dyn(""), "audience": dyn("pods with labels pod-type=authorized")}]
  - name: hostMembers
    expression: '[]'
  - name: hostPools
    expression: >-
      [params.metadata.?labels.orValue({})].map(labels, (dyn(variables).pools + dyn(variables).hostMembers).filter(p,
      p.nodeSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))))[0]
  - name: pod
    expression: >-
      (request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({})))
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? dyn(variables).owners : []
  - name: labels
    expression: dyn(variables).pod.?metadata.?labels.orValue({})
  - name: deploymentHash
    expression: '''-'' + dyn(variables).labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + dyn(variables).labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: names
    expression: >-
      [request.kind.kind == 'Pod' && size(dyn(variables).owners) > 0 ? '/' : request.kind.kind + '/'
      + string(object.metadata.name)] + [dyn(variables).believedOwners].map(owners, owners.map(o,
      string(o.kind) + '/' + string(o.name)) + owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(dyn(variables).deploymentHash))) + owners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(dyn(variables).rolloutHash))) + owners.map(o, o.kind == 'Job' && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"),
      'CronJob/' + o.name.substring(0, size(o.name) - 9)))[0]
  - name: account
    expression: >-
      [dyn(variables).pod].map(pod, string((pod.?spec.?serviceAccountName.orValue('') == '' ? 'default'
      : pod.spec.serviceAccountName)))[0]
  - name: held
    expression: >-
      dyn(variables).exemptions.filter(e, [dyn(variables).names].all(names, e.scope in [string(request.namespace),
      '*'] && names.exists(name, (request.namespace + '/' + name + ' as ' + dyn(variables).account).matches(e.names))))
  - name: entered
    expression: >-
      dyn(variables).hostPools.filter(p, !([dyn(variables).pod].all(pod, [pod.?metadata.?labels.orValue({})].all(labels,
      p.podSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))) && (p.namespaces == '' || request.namespace.matches(p.namespaces))
      && (p.accounts == '' || (request.namespace + '/' + (pod.?spec.?serviceAccountName.orValue('')
      == '' ? 'default' : pod.spec.serviceAccountName)).matches(p.accounts)))) && !(dyn(variables).mirrorPod
      || dyn(variables).held.exists(e, e.rules.contains("unauthorized-pod") && [p.name, p.family].exists(n,
      n.replace('{value}', "################################################################").matches(e.pools)))))
  - name: onlyOwnerExempt
    expression: >-
      size(dyn(variables).believedOwners) == 0 && [dyn(variables).owners].all(owners, [owners.map(o,
      string(o.kind) + '/' + string(o.name)) + owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(dyn(variables).deploymentHash))) + owners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(dyn(variables).rolloutHash))) + owners.map(o, o.kind == 'Job' && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"),
      'CronJob/' + o.name.substring(0, size(o.name) - 9))].all(names, dyn(variables).exemptions.exists(e,
      e.scope in [string(request.namespace), '*'] && names.exists(name, (request.namespace + '/' +
      name + ' as ' + dyn(variables).account).matches(e.names))))) && size(dyn(variables).owners)
      > 0
  - name: ifNotBelieved
    expression: >-
      dyn(variables).onlyOwnerExempt ? ' Its owner is exempt, which counts only when a known controller
      asks: if ' + request.userInfo.username + ' is one, add it to admission.controllers.' : ''
  - name: ifDebugging
    expression: >-
      request.kind.kind == 'Pod' && object.metadata.name.startsWith('node-debugger-') ? ' For kubectl
      debug node, ask someone who is in admission.breakGlass.' : ''
  paramKind:
    apiVersion: v1
    kind: Node
  validations:
  - expression: size(dyn(variables).entered) == 0
    messageExpression: >-
      size(dyn(variables).entered) == 0 ? '' : [dyn(variables).entered[0]].map(p, "unauthorized-pod:
      pool " + string(p.name) + " is only for " + string(p.audience) + ", and spec.nodeName puts this
      pod on one of its nodes. Fix: remove nodeName, and let the scheduler place it." + string(dyn(variables).ifNotBelieved)
      + string(dyn(variables).ifDebugging) + [dyn(variables).entered.map(q, !(p.name in [q.name, q.family]),
      string(q.name))].map(names, size(names) == 0 ? '' : size(names) > 20 ? ' Many more pools object.'
      : ' Also pools: ' + names.join(', '))[0])[0]
    message: 'unauthorized-pod: run taint-auditor rules unauthorized-pod'
  auditAnnotations:
  - key: rule-0
    valueExpression: 'size(dyn(variables).entered) == 0 ? '''' : string("unauthorized-pod")'
  - key: pools-0
    valueExpression: >-
      size(dyn(variables).entered) == 0 ? '' : string(dyn(variables).entered.map(q, string(q.name)).join('
      '))
  - key: setting-0
    valueExpression: >-
      size(dyn(variables).entered) == 0 ? '' : string(dyn(variables).onlyOwnerExempt ? 'controllers'
      : '')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.restricted.node-name
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
spec:
  policyName: taint-auditor.restricted.node-name
  validationActions:
  - Warn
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
  name: taint-auditor.restricted.binding
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/pools: restricted
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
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
      - bindings
      - pods/binding
      scope: '*'
  matchConditions:
  - name: to-this-node
    expression: >-
      object.target.?name.orValue('') == params.metadata.name && !(request.userInfo.username in ["system:kube-scheduler"])
  variables:
  - name: pools
    expression: >-
      [{"name": dyn("restricted"), "family": dyn(""), "nodeSelector": dyn([{"key": dyn("node-type"),
      "operator": dyn("In"), "values": dyn(["restricted"])}])}]
  - name: hostMembers
    expression: '[]'
  - name: hostPools
    expression: >-
      [params.metadata.?labels.orValue({})].map(labels, (dyn(variables).pools + dyn(variables).hostMembers).filter(p,
      p.nodeSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))))[0]
  paramKind:
    apiVersion: v1
    kind: Node
  validations:
  - expression: size(dyn(variables).hostPools) == 0
    messageExpression: >-
      size(dyn(variables).hostPools) == 0 ? '' : [dyn(variables).hostPools[0]].map(p, "unauthorized-pod:
      pool " + string(p.name) + " lets only a scheduler bind a pod to one of its nodes. Fix: let the
      scheduler place it. If " + string(request.userInfo.username) + " is one, add it to admission.schedulers."
      + [dyn(variables).hostPools.map(q, !(p.name in [q.name, q.family]), string(q.name))].map(names,
      size(names) == 0 ? '' : size(names) > 20 ? ' Many more pools object.' : ' Also pools: ' + names.join(',
      '))[0])[0]
    message: 'unauthorized-pod: run taint-auditor rules unauthorized-pod'
  auditAnnotations:
  - key: rule-0
    valueExpression: 'size(dyn(variables).hostPools) == 0 ? '''' : string("unauthorized-pod")'
  - key: pools-0
    valueExpression: >-
      size(dyn(variables).hostPools) == 0 ? '' : string(dyn(variables).hostPools.map(q, string(q.name)).join('
      '))
  - key: setting-0
    valueExpression: 'size(dyn(variables).hostPools) == 0 ? '''' : string("schedulers")'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.restricted.binding
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
spec:
  policyName: taint-auditor.restricted.binding
  validationActions:
  - Warn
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
  name: taint-auditor.restricted.relabel
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/pools: restricted
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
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
  - name: on-this-node
    expression: object.spec.?nodeName.orValue('') == params.metadata.name
  variables:
  - name: exemptions
    expression: >-
      [{"scope": "kube-system", "names": "^(kube-system/DaemonSet/.* as .*)$", "rules": "blanket-toleration
      unauthorized-pod unauthorized-toleration pod-not-confined", "pools": "^(.*)$"}]
  - name: pools
    expression: >-
      [{"name": dyn("restricted"), "family": dyn(""), "nodeSelector": dyn([{"key": dyn("node-type"),
      "operator": dyn("In"), "values": dyn(["restricted"])}]), "podSelector": dyn([{"key": dyn("pod-type"),
      "operator": dyn("In"), "values": dyn(["authorized"])}]), "namespaces": dyn(""), "accounts":
      dyn(""), "audience": dyn("pods with labels pod-type=authorized")}]
  - name: hostMembers
    expression: '[]'
  - name: hostPools
    expression: >-
      [params.metadata.?labels.orValue({})].map(labels, (dyn(variables).pools + dyn(variables).hostMembers).filter(p,
      p.nodeSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))))[0]
  - name: oldPod
    expression: >-
      oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject : request.kind.kind ==
      'CronJob' ? oldObject.spec.jobTemplate.spec.template : oldObject.spec.?template.orValue(dyn({}))
  - name: pod
    expression: >-
      (request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({})))
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? dyn(variables).owners : []
  - name: labels
    expression: dyn(variables).pod.?metadata.?labels.orValue({})
  - name: deploymentHash
    expression: '''-'' + dyn(variables).labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + dyn(variables).labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: names
    expression: >-
      [request.kind.kind == 'Pod' && size(dyn(variables).owners) > 0 ? '/' : request.kind.kind + '/'
      + string(object.metadata.name)] + [dyn(variables).believedOwners].map(owners, owners.map(o,
      string(o.kind) + '/' + string(o.name)) + owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(dyn(variables).deploymentHash))) + owners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(dyn(variables).rolloutHash))) + owners.map(o, o.kind == 'Job' && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"),
      'CronJob/' + o.name.substring(0, size(o.name) - 9)))[0]
  - name: account
    expression: >-
      [dyn(variables).pod].map(pod, string((pod.?spec.?serviceAccountName.orValue('') == '' ? 'default'
      : pod.spec.serviceAccountName)))[0]
  - name: held
    expression: >-
      dyn(variables).exemptions.filter(e, [dyn(variables).names].all(names, e.scope in [string(request.namespace),
      '*'] && names.exists(name, (request.namespace + '/' + name + ' as ' + dyn(variables).account).matches(e.names))))
  - name: lost
    expression: >-
      dyn(variables).hostPools.filter(p, [dyn(variables).oldPod].all(pod, [pod.?metadata.?labels.orValue({})].all(labels,
      p.podSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))) && (p.namespaces == '' || request.namespace.matches(p.namespaces))
      && (p.accounts == '' || (request.namespace + '/' + (pod.?spec.?serviceAccountName.orValue('')
      == '' ? 'default' : pod.spec.serviceAccountName)).matches(p.accounts))) && !([dyn(variables).pod].all(pod,
      [pod.?metadata.?labels.orValue({})].all(labels, p.podSelector.all(r, (r.key in labels && (size(r.values)
      == 0 || labels[r.key] in r.values)) == (r.operator in ['In', 'Exists']))) && (p.namespaces ==
      '' || request.namespace.matches(p.namespaces)) && (p.accounts == '' || (request.namespace +
      '/' + (pod.?spec.?serviceAccountName.orValue('') == '' ? 'default' : pod.spec.serviceAccountName)).matches(p.accounts))))
      && !(dyn(variables).mirrorPod || dyn(variables).held.exists(e, e.rules.contains("unauthorized-pod")
      && [p.name, p.family].exists(n, n.replace('{value}', "################################################################").matches(e.pools)))))
  paramKind:
    apiVersion: v1
    kind: Node
  validations:
  - expression: size(dyn(variables).lost) == 0
    messageExpression: >-
      size(dyn(variables).lost) == 0 ? '' : [dyn(variables).lost[0]].map(p, "unauthorized-pod: pool
      " + string(p.name) + " is only for " + string(p.audience) + ", and this pod is on one of its
      nodes. Fix: keep its labels, or delete the pod." + [dyn(variables).lost.map(q, !(p.name in [q.name,
      q.family]), string(q.name))].map(names, size(names) == 0 ? '' : size(names) > 20 ? ' Many more
      pools object.' : ' Also pools: ' + names.join(', '))[0])[0]
    message: 'unauthorized-pod: run taint-auditor rules unauthorized-pod'
  auditAnnotations:
  - key: rule-0
    valueExpression: 'size(dyn(variables).lost) == 0 ? '''' : string("unauthorized-pod")'
  - key: pools-0
    valueExpression: >-
      size(dyn(variables).lost) == 0 ? '' : string(dyn(variables).lost.map(q, string(q.name)).join('
      '))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.restricted.relabel
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
spec:
  policyName: taint-auditor.restricted.relabel
  validationActions:
  - Warn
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
  name: taint-auditor.restricted.toleration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/pools: restricted
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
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
  matchConditions:
  - name: could-tolerate-a-pool
    expression: >-
      (request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({}))).?spec.?tolerations.orValue([]).exists(t, t.?key.orValue('').matches("^(|allow-labeled-pods)$"))
  variables:
  - name: exemptions
    expression: >-
      [{"scope": "kube-system", "names": "^(kube-system/DaemonSet/.* as .*)$", "rules": "blanket-toleration
      unauthorized-pod unauthorized-toleration pod-not-confined", "pools": "^(.*)$"}]
  - name: pools
    expression: >-
      [{"name": dyn("restricted"), "family": dyn(""), "taints": dyn([{"key": "allow-labeled-pods",
      "value": "only", "effect": "NoSchedule"}]), "nodeSelector": dyn([{"key": dyn("node-type"), "operator":
      dyn("In"), "values": dyn(["restricted"])}]), "podSelector": dyn([{"key": dyn("pod-type"), "operator":
      dyn("In"), "values": dyn(["authorized"])}]), "namespaces": dyn(""), "accounts": dyn(""), "audience":
      dyn("pods with labels pod-type=authorized"), "taintList": dyn("allow-labeled-pods=only:NoSchedule"),
      "outside": dyn("node-type NotIn (restricted)")}]
  - name: toleratedMembers
    expression: '[]'
  - name: pod
    expression: >-
      (request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({})))
  - name: tolerations
    expression: dyn(variables).pod.?spec.?tolerations.orValue([])
  - name: toleratedPools
    expression: >-
      (dyn(variables).pools + dyn(variables).toleratedMembers).filter(p, p.taints.all(taint, dyn(variables).tolerations.exists(t,
      t.?key.orValue('') in ['', string(taint.key)] && t.?effect.orValue('') in ['', string(taint.effect)]
      && (t.?operator.orValue('') == 'Exists' || t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('')
      == taint.value || t.?operator.orValue('') in ['Gt', 'Lt'] && (taint.value.contains('{value}')
      || [string(taint.value), string(t.?value.orValue(''))].all(n, n.matches('^(0|-?[1-9][0-9]{0,18})$')
      && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808' : size(n) < 19 || n <= '9223372036854775807'))
      && (t.operator == 'Gt' ? int(taint.value) > int(t.value) : int(taint.value) < int(t.value)))))))
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? dyn(variables).owners : []
  - name: labels
    expression: dyn(variables).pod.?metadata.?labels.orValue({})
  - name: deploymentHash
    expression: '''-'' + dyn(variables).labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + dyn(variables).labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: names
    expression: >-
      [request.kind.kind == 'Pod' && size(dyn(variables).owners) > 0 ? '/' : request.kind.kind + '/'
      + string(object.metadata.name)] + [dyn(variables).believedOwners].map(owners, owners.map(o,
      string(o.kind) + '/' + string(o.name)) + owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(dyn(variables).deploymentHash))) + owners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(dyn(variables).rolloutHash))) + owners.map(o, o.kind == 'Job' && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"),
      'CronJob/' + o.name.substring(0, size(o.name) - 9)))[0]
  - name: account
    expression: >-
      [dyn(variables).pod].map(pod, string((pod.?spec.?serviceAccountName.orValue('') == '' ? 'default'
      : pod.spec.serviceAccountName)))[0]
  - name: held
    expression: >-
      dyn(variables).exemptions.filter(e, [dyn(variables).names].all(names, e.scope in [string(request.namespace),
      '*'] && names.exists(name, (request.namespace + '/' + name + ' as ' + dyn(variables).account).matches(e.names))))
  - name: oldPod
    expression: >-
      oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject : request.kind.kind ==
      'CronJob' ? oldObject.spec.jobTemplate.spec.template : oldObject.spec.?template.orValue(dyn({}))
  - name: entered
    expression: >-
      dyn(variables).toleratedPools.filter(p, !([dyn(variables).pod].all(pod, [pod.?metadata.?labels.orValue({})].all(labels,
      p.podSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))) && (p.namespaces == '' || request.namespace.matches(p.namespaces))
      && (p.accounts == '' || (request.namespace + '/' + (pod.?spec.?serviceAccountName.orValue('')
      == '' ? 'default' : pod.spec.serviceAccountName)).matches(p.accounts)))) && !(dyn(variables).mirrorPod
      || dyn(variables).held.exists(e, e.rules.contains("unauthorized-toleration") && [p.name, p.family].exists(n,
      n.replace('{value}', "################################################################").matches(e.pools))))
      && !(oldObject != null && [dyn(variables).oldPod].all(pod, !([pod.?metadata.?labels.orValue({})].all(labels,
      p.podSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))) && (p.namespaces == '' || request.namespace.matches(p.namespaces))
      && (p.accounts == '' || (request.namespace + '/' + (pod.?spec.?serviceAccountName.orValue('')
      == '' ? 'default' : pod.spec.serviceAccountName)).matches(p.accounts))) && p.taints.all(taint,
      pod.?spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', string(taint.key)] &&
      t.?effect.orValue('') in ['', string(taint.effect)] && (t.?operator.orValue('') == 'Exists'
      || t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value || t.?operator.orValue('')
      in ['Gt', 'Lt'] && (taint.value.contains('{value}') || [string(taint.value), string(t.?value.orValue(''))].all(n,
      n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808'
      : size(n) < 19 || n <= '9223372036854775807')) && (t.operator == 'Gt' ? int(taint.value) > int(t.value)
      : int(taint.value) < int(t.value)))))) && (pod.?spec.?tolerations.orValue([]).exists(t, t.?key.orValue('')
      != '' && p.taints.exists(taint, t.?key.orValue('') in ['', string(taint.key)] && t.?effect.orValue('')
      in ['', string(taint.effect)] && (t.?operator.orValue('') == 'Exists' || t.?operator.orValue('')
      in ['', 'Equal'] && t.?value.orValue('') == taint.value || t.?operator.orValue('') in ['Gt',
      'Lt'] && (taint.value.contains('{value}') || [string(taint.value), string(t.?value.orValue(''))].all(n,
      n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808'
      : size(n) < 19 || n <= '9223372036854775807')) && (t.operator == 'Gt' ? int(taint.value) > int(t.value)
      : int(taint.value) < int(t.value)))))) || (false || dyn(variables).held.exists(e, e.rules.contains('blanket-toleration')))
      && !dyn(variables).held.exists(e, e.rules.contains('unauthorized-') && [p.name, p.family].exists(n,
      n.replace('{value}', "################################################################").matches(e.pools)))
      && !(p.nodeSelector.exists(r, pod.?spec.?nodeSelector[?r.key].hasValue() && (r.operator == 'DoesNotExist'
      || r.operator != 'Exists' && (pod.spec.nodeSelector[r.key] in r.values) != (r.operator == 'In')))
      || size(pod.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]))
      > 0 && pod.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]).all(term,
      p.nodeSelector.exists(r, r.operator == 'In' ? r.values.all(value, term.?matchExpressions.orValue([]).exists(e,
      e.key == r.key && (e.operator == 'DoesNotExist' || e.operator in ['In', 'NotIn'] && (value in
      e.?values.orValue([])) != (e.operator == 'In')))) : term.?matchExpressions.orValue([]).exists(e,
      e.key == r.key && (r.operator == 'NotIn' ? e.operator == 'In' && e.?values.orValue([]).all(value,
      value in r.values) : r.operator == 'Exists' ? e.operator == 'DoesNotExist' : e.operator in ['In',
      'Exists', 'Gt', 'Lt'])))))))))
  - name: copied
    expression: >-
      dyn(variables).entered.filter(p, [dyn(variables).pod].all(pod, pod.?spec.?tolerations.orValue([]).exists(t,
      t.?key.orValue('') != '' && p.taints.exists(taint, t.?key.orValue('') in ['', string(taint.key)]
      && t.?effect.orValue('') in ['', string(taint.effect)] && (t.?operator.orValue('') == 'Exists'
      || t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value || t.?operator.orValue('')
      in ['Gt', 'Lt'] && (taint.value.contains('{value}') || [string(taint.value), string(t.?value.orValue(''))].all(n,
      n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808'
      : size(n) < 19 || n <= '9223372036854775807')) && (t.operator == 'Gt' ? int(taint.value) > int(t.value)
      : int(taint.value) < int(t.value))))))))
  - name: runtimeClass
    expression: dyn(variables).pod.?spec.?runtimeClassName.orValue('')
  - name: namespaceDefaults
    expression: >-
      namespaceObject.?metadata.?annotations[?'scheduler.alpha.kubernetes.io/defaultTolerations'].orValue('')
  - name: resources
    expression: >-
      (dyn(variables).pod.?spec.?containers.orValue([]) + dyn(variables).pod.?spec.?initContainers.orValue([]))
      .map(c, c.?resources.?limits.orValue({}).map(name, name.contains('/'), string(name)).join('
      ')) .join(' ').split(' ').filter(name, name != '')
  - name: ifInjected
    expression: >-
      [request.kind.kind != 'Pod' ? [] : (dyn(variables).runtimeClass == '' ? [] : ['RuntimeClass
      ' + dyn(variables).runtimeClass]) + (dyn(variables).namespaceDefaults == '' ? [] : ['the defaultTolerations
      annotation of its namespace']) + dyn(variables).resources.map(name, dyn(variables).tolerations.exists(t,
      t.?key.orValue('') == name), 'its request for ' + name)].map(sources, size(sources) == 0 ? ''
      : ' If its author did not write that toleration, it comes from ' + sources.join(' or ') + ':
      change that instead.')[0]
  - name: onlyOwnerExempt
    expression: >-
      size(dyn(variables).believedOwners) == 0 && [dyn(variables).owners].all(owners, [owners.map(o,
      string(o.kind) + '/' + string(o.name)) + owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(dyn(variables).deploymentHash))) + owners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(dyn(variables).rolloutHash))) + owners.map(o, o.kind == 'Job' && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"),
      'CronJob/' + o.name.substring(0, size(o.name) - 9))].all(names, dyn(variables).exemptions.exists(e,
      e.scope in [string(request.namespace), '*'] && names.exists(name, (request.namespace + '/' +
      name + ' as ' + dyn(variables).account).matches(e.names))))) && size(dyn(variables).owners)
      > 0
  - name: ifNotBelieved
    expression: >-
      dyn(variables).onlyOwnerExempt ? ' Its owner is exempt, which counts only when a known controller
      asks: if ' + request.userInfo.username + ' is one, add it to admission.controllers.' : ''
  - name: tied
    expression: >-
      request.operation == 'CREATE' && request.kind.kind == 'Pod' && dyn(variables).believedOwners.exists(o,
      o.kind == 'DaemonSet' && !o.?apiVersion.orValue('').contains('.')) && 'controller-revision-hash'
      in dyn(variables).labels && !('statefulset.kubernetes.io/pod-name' in dyn(variables).labels)
      && size(dyn(variables).pod.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]))
      > 0 && dyn(variables).pod.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]).all(term,
      term.?matchFields.orValue([]).exists(f, f.key == 'metadata.name' && f.operator == 'In'))
  - name: uninvited
    expression: >-
      dyn(variables).entered.filter(p, (false || dyn(variables).held.exists(e, e.rules.contains('blanket-toleration')))
      && !dyn(variables).held.exists(e, e.rules.contains('unauthorized-') && [p.name, p.family].exists(n,
      n.replace('{value}', "################################################################").matches(e.pools)))
      && !dyn(variables).tied && [dyn(variables).pod].all(pod, !pod.?spec.?tolerations.orValue([]).exists(t,
      t.?key.orValue('') != '' && p.taints.exists(taint, t.?key.orValue('') in ['', string(taint.key)]
      && t.?effect.orValue('') in ['', string(taint.effect)] && (t.?operator.orValue('') == 'Exists'
      || t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value || t.?operator.orValue('')
      in ['Gt', 'Lt'] && (taint.value.contains('{value}') || [string(taint.value), string(t.?value.orValue(''))].all(n,
      n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808'
      : size(n) < 19 || n <= '9223372036854775807')) && (t.operator == 'Gt' ? int(taint.value) > int(t.value)
      : int(taint.value) < int(t.value)))))) && !(p.nodeSelector.exists(r, pod.?spec.?nodeSelector[?r.key].hasValue()
      && (r.operator == 'DoesNotExist' || r.operator != 'Exists' && (pod.spec.nodeSelector[r.key]
      in r.values) != (r.operator == 'In'))) || size(pod.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]))
      > 0 && pod.?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]).all(term,
      p.nodeSelector.exists(r, r.operator == 'In' ? r.values.all(value, term.?matchExpressions.orValue([]).exists(e,
      e.key == r.key && (e.operator == 'DoesNotExist' || e.operator in ['In', 'NotIn'] && (value in
      e.?values.orValue([])) != (e.operator == 'In')))) : term.?matchExpressions.orValue([]).exists(e,
      e.key == r.key && (r.operator == 'NotIn' ? e.operator == 'In' && e.?values.orValue([]).all(value,
      value in r.values) : r.operator == 'Exists' ? e.operator == 'DoesNotExist' : e.operator in ['In',
      'Exists', 'Gt', 'Lt'])))))))
  validations:
  - expression: size(dyn(variables).copied) == 0
    messageExpression: >-
      size(dyn(variables).copied) == 0 ? '' : [dyn(variables).copied[0]].map(p, "unauthorized-toleration:
      pool " + string(p.name) + " is only for " + string(p.audience) + ", and this pod tolerates its
      taints. Fix: remove the toleration for " + string(p.taintList) + "." + string(dyn(variables).ifInjected)
      + string(dyn(variables).ifNotBelieved) + [dyn(variables).copied.map(q, !(p.name in [q.name,
      q.family]), string(q.name))].map(names, size(names) == 0 ? '' : size(names) > 20 ? ' Many more
      pools object.' : ' Also pools: ' + names.join(', '))[0])[0]
    message: 'unauthorized-toleration: run taint-auditor rules unauthorized-toleration'
  - expression: size(dyn(variables).uninvited) == 0
    messageExpression: >-
      size(dyn(variables).uninvited) == 0 ? '' : [dyn(variables).uninvited[0]].map(p, "unauthorized-toleration:
      pool " + string(p.name) + " is only for " + string(p.audience) + ", and a blanket toleration
      does not let this pod in, even an exempt one. Fix: add the required node affinity " + string(p.outside)
      + ", or exempt the workload from unauthorized-pod for this pool." + [dyn(variables).uninvited.map(q,
      !(p.name in [q.name, q.family]), string(q.name))].map(names, size(names) == 0 ? '' : size(names)
      > 20 ? ' Many more pools object.' : ' Also pools: ' + names.join(', '))[0])[0]
    message: 'unauthorized-toleration: run taint-auditor rules unauthorized-toleration'
  auditAnnotations:
  - key: rule-0
    valueExpression: 'size(dyn(variables).copied) == 0 ? '''' : string("unauthorized-toleration")'
  - key: pools-0
    valueExpression: >-
      size(dyn(variables).copied) == 0 ? '' : string(dyn(variables).copied.map(q, string(q.name)).join('
      '))
  - key: setting-0
    valueExpression: >-
      size(dyn(variables).copied) == 0 ? '' : string(dyn(variables).onlyOwnerExempt ? 'controllers'
      : '')
  - key: rule-1
    valueExpression: 'size(dyn(variables).uninvited) == 0 ? '''' : string("unauthorized-toleration")'
  - key: pools-1
    valueExpression: >-
      size(dyn(variables).uninvited) == 0 ? '' : string(dyn(variables).uninvited.map(q, string(q.name)).join('
      '))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.restricted.toleration
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
spec:
  policyName: taint-auditor.restricted.toleration
  validationActions:
  - Warn
  - Audit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: taint-auditor.restricted.toleration-relabel
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/pools: restricted
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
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
      - UPDATE
      resources:
      - pods
      - pods/status
      scope: '*'
  matchConditions:
  - name: relabelled
    expression: >-
      ["pod-type"].exists(key, object.metadata.?labels[?key].orValue('-') != oldObject.metadata.?labels[?key].orValue('-'))
  variables:
  - name: exemptions
    expression: >-
      [{"scope": "kube-system", "names": "^(kube-system/DaemonSet/.* as .*)$", "rules": "blanket-toleration
      unauthorized-pod unauthorized-toleration pod-not-confined", "pools": "^(.*)$"}]
  - name: pools
    expression: >-
      [{"name": dyn("restricted"), "family": dyn(""), "taints": dyn([{"key": "allow-labeled-pods",
      "value": "only", "effect": "NoSchedule"}]), "podSelector": dyn([{"key": dyn("pod-type"), "operator":
      dyn("In"), "values": dyn(["authorized"])}]), "namespaces": dyn(""), "accounts": dyn(""), "audience":
      dyn("pods with labels pod-type=authorized")}]
  - name: toleratedMembers
    expression: '[]'
  - name: pod
    expression: >-
      (request.kind.kind == 'Pod' ? object : request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template
      : object.spec.?template.orValue(dyn({})))
  - name: tolerations
    expression: dyn(variables).pod.?spec.?tolerations.orValue([])
  - name: toleratedPools
    expression: >-
      (dyn(variables).pools + dyn(variables).toleratedMembers).filter(p, p.taints.all(taint, dyn(variables).tolerations.exists(t,
      t.?key.orValue('') in ['', string(taint.key)] && t.?effect.orValue('') in ['', string(taint.effect)]
      && (t.?operator.orValue('') == 'Exists' || t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('')
      == taint.value || t.?operator.orValue('') in ['Gt', 'Lt'] && (taint.value.contains('{value}')
      || [string(taint.value), string(t.?value.orValue(''))].all(n, n.matches('^(0|-?[1-9][0-9]{0,18})$')
      && (n.startsWith('-') ? size(n) < 20 || n <= '-9223372036854775808' : size(n) < 19 || n <= '9223372036854775807'))
      && (t.operator == 'Gt' ? int(taint.value) > int(t.value) : int(taint.value) < int(t.value)))))))
  - name: oldOwnMembers
    expression: '[]'
  - name: oldPod
    expression: >-
      oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject : request.kind.kind ==
      'CronJob' ? oldObject.spec.jobTemplate.spec.template : oldObject.spec.?template.orValue(dyn({}))
  - name: mirrorPod
    expression: >-
      request.kind.kind == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]) && 'kubernetes.io/config.mirror'
      in object.metadata.?annotations.orValue({})
  - name: owners
    expression: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: believedOwners
    expression: >-
      request.userInfo.username in ["system:kube-controller-manager", "system:serviceaccount:kube-system:cronjob-controller",
      "system:serviceaccount:kube-system:daemon-set-controller", "system:serviceaccount:kube-system:deployment-controller",
      "system:serviceaccount:kube-system:job-controller", "system:serviceaccount:kube-system:replicaset-controller",
      "system:serviceaccount:kube-system:replication-controller", "system:serviceaccount:kube-system:statefulset-controller"]
      ? dyn(variables).owners : []
  - name: labels
    expression: dyn(variables).pod.?metadata.?labels.orValue({})
  - name: deploymentHash
    expression: '''-'' + dyn(variables).labels[?''pod-template-hash''].orValue('''')'
  - name: rolloutHash
    expression: '''-'' + dyn(variables).labels[?''rollouts-pod-template-hash''].orValue('''')'
  - name: names
    expression: >-
      [request.kind.kind == 'Pod' && size(dyn(variables).owners) > 0 ? '/' : request.kind.kind + '/'
      + string(object.metadata.name)] + [dyn(variables).believedOwners].map(owners, owners.map(o,
      string(o.kind) + '/' + string(o.name)) + owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).deploymentHash),
      'Deployment/' + o.name.substring(0, size(o.name) - size(dyn(variables).deploymentHash))) + owners.map(o,
      o.kind == 'ReplicaSet' && o.name.endsWith(dyn(variables).rolloutHash), 'Rollout/' + o.name.substring(0,
      size(o.name) - size(dyn(variables).rolloutHash))) + owners.map(o, o.kind == 'Job' && o.name.matches("-(2[5-9]|3[0-9])[0-9]{6}$"),
      'CronJob/' + o.name.substring(0, size(o.name) - 9)))[0]
  - name: account
    expression: >-
      [dyn(variables).pod].map(pod, string((pod.?spec.?serviceAccountName.orValue('') == '' ? 'default'
      : pod.spec.serviceAccountName)))[0]
  - name: held
    expression: >-
      dyn(variables).exemptions.filter(e, [dyn(variables).names].all(names, e.scope in [string(request.namespace),
      '*'] && names.exists(name, (request.namespace + '/' + name + ' as ' + dyn(variables).account).matches(e.names))))
  - name: lost
    expression: >-
      (dyn(variables).toleratedPools + dyn(variables).oldOwnMembers).filter(p, [dyn(variables).pod].all(pod,
      p.taints.all(taint, pod.?spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['',
      string(taint.key)] && t.?effect.orValue('') in ['', string(taint.effect)] && (t.?operator.orValue('')
      == 'Exists' || t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value
      || t.?operator.orValue('') in ['Gt', 'Lt'] && (taint.value.contains('{value}') || [string(taint.value),
      string(t.?value.orValue(''))].all(n, n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-')
      ? size(n) < 20 || n <= '-9223372036854775808' : size(n) < 19 || n <= '9223372036854775807'))
      && (t.operator == 'Gt' ? int(taint.value) > int(t.value) : int(taint.value) < int(t.value)))))))
      && [dyn(variables).oldPod].all(pod, [pod.?metadata.?labels.orValue({})].all(labels, p.podSelector.all(r,
      (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values)) == (r.operator in ['In',
      'Exists']))) && (p.namespaces == '' || request.namespace.matches(p.namespaces)) && (p.accounts
      == '' || (request.namespace + '/' + (pod.?spec.?serviceAccountName.orValue('') == '' ? 'default'
      : pod.spec.serviceAccountName)).matches(p.accounts))) && !([dyn(variables).pod].all(pod, [pod.?metadata.?labels.orValue({})].all(labels,
      p.podSelector.all(r, (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values))
      == (r.operator in ['In', 'Exists']))) && (p.namespaces == '' || request.namespace.matches(p.namespaces))
      && (p.accounts == '' || (request.namespace + '/' + (pod.?spec.?serviceAccountName.orValue('')
      == '' ? 'default' : pod.spec.serviceAccountName)).matches(p.accounts)))) && !(dyn(variables).mirrorPod
      || dyn(variables).held.exists(e, e.rules.contains("unauthorized-toleration") && [p.name, p.family].exists(n,
      n.replace('{value}', "################################################################").matches(e.pools)))))
  validations:
  - expression: size(dyn(variables).lost) == 0
    messageExpression: >-
      size(dyn(variables).lost) == 0 ? '' : [dyn(variables).lost[0]].map(p, "unauthorized-toleration:
      pool " + string(p.name) + " is only for " + string(p.audience) + ", and this pod tolerates its
      taints. Fix: keep its labels, or delete the pod." + [dyn(variables).lost.map(q, !(p.name in
      [q.name, q.family]), string(q.name))].map(names, size(names) == 0 ? '' : size(names) > 20 ?
      ' Many more pools object.' : ' Also pools: ' + names.join(', '))[0])[0]
    message: 'unauthorized-toleration: run taint-auditor rules unauthorized-toleration'
  auditAnnotations:
  - key: rule-0
    valueExpression: 'size(dyn(variables).lost) == 0 ? '''' : string("unauthorized-toleration")'
  - key: pools-0
    valueExpression: >-
      size(dyn(variables).lost) == 0 ? '' : string(dyn(variables).lost.map(q, string(q.name)).join('
      '))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: taint-auditor.restricted.toleration-relabel
  labels:
    app.kubernetes.io/managed-by: taint-auditor
    taint-auditor/managed: 'true'
  annotations:
    taint-auditor/config-digest: sha256:99439833039136bb74a3433f6e37966c530bab336dfe8cf0e501976919ab8a64
spec:
  policyName: taint-auditor.restricted.toleration-relabel
  validationActions:
  - Warn
  - Audit
