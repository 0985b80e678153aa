# What the policies beside this file share. A policy gets only the variables that it uses.
# <<name>> stands for a snippet below, or for a literal made from the config.

snippets:
  # Whether toleration `t` matches `taint`.
  matches: >-
    t.?key.orValue('') in ['', taint.key] && t.?effect.orValue('') in ['', taint.effect] &&
    (t.?operator.orValue('') == 'Exists' ||
    t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value ||
    t.?operator.orValue('') in ['Gt', 'Lt'] &&
    [string(taint.value), string(t.?value.orValue(''))].all(n, <<is_int64>>) &&
    (t.operator == 'Gt' ? int(taint.value) > int(t.value) : int(taint.value) < int(t.value)))
  is_int64: >-
    n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-') ?
    size(n) < 20 || n <= '-9223372036854775808' : size(n) < 19 || n <= '9223372036854775807')
  is_blanket: >-
    t.?key.orValue('') == '' && t.?operator.orValue('') == 'Exists' &&
    t.?effect.orValue('') in ['', 'NoSchedule', 'NoExecute']
  # Whether the node's taint `t` is `taint`, exactly.
  is_taint: >-
    t.?key.orValue('') == taint.key && t.?value.orValue('') == taint.value &&
    t.?effect.orValue('') == taint.effect
  # Whether one of the object's `identities` is in `exemptions`, a map of patterns by namespace.
  is_listed: >-
    [string(request.namespace), '*'].exists(key, key in exemptions &&
    variables.identities.exists(identity, identity.matches(exemptions[key])))
  # Whether no node can meet both the pool's selector and the placement of `pod`.
  rules_pool_out: >-
    variables.poolSelector.exists(r, pod.?spec.?nodeSelector[?r.key].hasValue() &&
    (r.operator == 'DoesNotExist' ||
    r.operator != 'Exists' && (pod.spec.nodeSelector[r.key] in r.values) != (r.operator == 'In'))) ||
    size(pod<<required_terms>>) > 0 && pod<<required_terms>>.all(term,
    variables.poolSelector.exists(r, r.operator == 'In' ?
    r.values.all(value, term.?matchExpressions.orValue([]).exists(e, e.key == r.key && <<excludes>>)) :
    term.?matchExpressions.orValue([]).exists(e, e.key == r.key && <<opposes>>)))
  required_terms: >-
    .?spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
  # Whether expression `e` refuses a label with this `value`. Gt and Lt are taken to allow any.
  excludes: >-
    (e.operator == 'DoesNotExist' || e.operator in ['In', 'NotIn'] &&
    (value in e.?values.orValue([])) != (e.operator == 'In'))
  # Whether expression `e` contradicts the requirement `r`, whose operator is not In.
  opposes: >-
    (r.operator == 'NotIn' ? e.operator == 'In' && e.?values.orValue([]).all(value, value in r.values) :
    r.operator == 'Exists' ? e.operator == 'DoesNotExist' : e.operator in ['In', 'Exists', 'Gt', 'Lt'])
  uninvited_message: >-
    unauthorized-toleration: pool <<pool>> is only for <<audience>>, and a blanket toleration does
    not let this pod in, even an exempt one. Fix: add the required node affinity <<opposite>>, or
    exempt the workload from unauthorized-pod for this pool.
  from_kubelet: >-
    'system:nodes' in request.userInfo.?groups.orValue([])

variables:
  taints: <<taints>>
  poolSelector: <<pool_selector>>

  # A pod, or a workload's pod template.
  pod: >-
    request.kind.kind == 'Pod' ? object :
    request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template :
    object.spec.?template.orValue(dyn({}))
  oldPod: >-
    oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject :
    request.kind.kind == 'CronJob' ? oldObject.spec.jobTemplate.spec.template :
    oldObject.spec.?template.orValue(dyn({}))
  tolerations: variables.pod.?spec.?tolerations.orValue([])
  oldTolerations: variables.oldPod.?spec.?tolerations.orValue([])
  labels: variables.pod.?metadata.?labels.orValue({})
  oldLabels: variables.oldPod.?metadata.?labels.orValue({})
  account: >-
    variables.pod.?spec.?serviceAccountName.orValue('') == '' ? 'default' :
    variables.pod.spec.serviceAccountName
  oldAccount: >-
    variables.oldPod.?spec.?serviceAccountName.orValue('') == '' ? 'default' :
    variables.oldPod.spec.serviceAccountName
  authorized: <<authorized>>
  wasAuthorized: <<was_authorized>>
  toleratesPool: variables.taints.all(taint, variables.tolerations.exists(t, <<matches>>))

  # Anyone can write an owner reference or an annotation, so both count only from the right user.
  owners: object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  believedOwners: "request.userInfo.username in <<controllers>> ? variables.owners : []"
  mirrorPod: >-
    request.kind.kind == 'Pod' && <<from_kubelet>> &&
    'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({})
  deploymentHash: "'-' + variables.labels[?'pod-template-hash'].orValue('')"
  rolloutHash: "'-' + variables.labels[?'rollouts-pod-template-hash'].orValue('')"
  # Each Kind/name under which an exemption may know the object.
  workloads: >-
    [request.kind.kind == 'Pod' && size(variables.owners) > 0 ? '/' :
    request.kind.kind + '/' + string(object.metadata.name)] +
    variables.believedOwners.map(o, string(o.kind) + '/' + string(o.name)) +
    variables.believedOwners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(variables.deploymentHash),
    'Deployment/' + o.name.substring(0, size(o.name) - size(variables.deploymentHash))) +
    variables.believedOwners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(variables.rolloutHash),
    'Rollout/' + o.name.substring(0, size(o.name) - size(variables.rolloutHash))) +
    variables.believedOwners.map(o, o.kind == 'Job' && o.name.matches(<<cron_suffix>>),
    'CronJob/' + o.name.substring(0, size(o.name) - 9))
  identities: variables.workloads.map(w, request.namespace + '/' + w + ' as ' + variables.account)
  exemptions: <<exemptions>>
  exempt: variables.mirrorPod || [variables.exemptions].exists(exemptions, <<is_listed>>)

  # An exemption from blanket-toleration opens no pool. Only one from unauthorized-pod or from
  # unauthorized-toleration does.
  blanketExemptions: <<blanket_exemptions>>
  entryExemptions: <<entry_exemptions>>
  acceptedButNotLetIn: >-
    (<<blanket_rule_off>> || [variables.blanketExemptions].exists(exemptions, <<is_listed>>)) &&
    ![variables.entryExemptions].exists(exemptions, <<is_listed>>)
  uninvited: >-
    !variables.authorized && variables.acceptedButNotLetIn &&
    ![variables.pod].exists(pod, <<rules_pool_out>>)

  # A node.
  nodeLabels: object.metadata.?labels.orValue({})
  oldNodeLabels: oldObject.metadata.?labels.orValue({})
  inPool: <<in_pool>>
  wasInPool: <<was_in_pool>>
  missingTaints: >-
    variables.taints.filter(taint, !object.?spec.?taints.orValue([]).exists(t, <<is_taint>>))
  oldMissingTaints: >-
    variables.taints.filter(taint, !oldObject.?spec.?taints.orValue([]).exists(t, <<is_taint>>))
  unprotected: variables.inPool && size(variables.missingTaints) > 0
  nodeExempt: <<node_exemptions>>.exists(pattern, object.metadata.name.matches(pattern))
