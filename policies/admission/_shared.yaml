# What the policies beside this file share. A policy gets only the variables that it uses.
# <<name>> stands for a snippet below, or for a literal made from the config.
#
# A policy holds its pools as data, so their number adds no policy. A family is among them as the
# pool of an unknown tenant, whose value is {value}: what gets into that gets into every member.
# `[x].map(name, ...)[0]` and `[x].all(name, ...)` give x a name, since there is no cel.bind.

snippets:
  # Whether toleration `t` matches `taint`. A comparison counts as matching all of a family.
  matches: >-
    t.?key.orValue('') in ['', string(taint.key)] &&
    t.?effect.orValue('') in ['', string(taint.effect)] &&
    (t.?operator.orValue('') == 'Exists' ||
    t.?operator.orValue('') in ['', 'Equal'] && t.?value.orValue('') == taint.value ||
    t.?operator.orValue('') in ['Gt', 'Lt'] && (taint.value.contains('{value}') ||
    [string(taint.value), string(t.?value.orValue(''))].all(n, <<is_int64>>) &&
    (t.operator == 'Gt' ? int(taint.value) > int(t.value) : int(taint.value) < int(t.value))))
  is_int64: >-
    n.matches('^(0|-?[1-9][0-9]{0,18})$') && (n.startsWith('-') ?
    size(n) < 20 || n <= '-9223372036854775808' : size(n) < 19 || n <= '9223372036854775807')
  # One for NoExecute alone counts only where it opens a pool.
  is_blanket: >-
    t.?key.orValue('') == '' && t.?operator.orValue('') == 'Exists' &&
    t.?effect.orValue('') in <<blanket_effects>>
  # Whether the node's taint `t` is `taint`, exactly.
  is_taint: >-
    t.?key.orValue('') == taint.key && t.?value.orValue('') == taint.value &&
    t.?effect.orValue('') == taint.effect
  # Whether `labels` meet the requirement `r`.
  meets: >-
    (r.key in labels && (size(r.values) == 0 || labels[r.key] in r.values)) ==
    (r.operator in ['In', 'Exists'])

  # The object if it is a pod, and else its pod template.
  pod: >-
    (request.kind.kind == 'Pod' ? object :
    request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec.template :
    object.spec.?template.orValue(dyn({})))
  old_pod: >-
    oldObject == null ? dyn({}) : request.kind.kind == 'Pod' ? oldObject :
    request.kind.kind == 'CronJob' ? oldObject.spec.jobTemplate.spec.template :
    oldObject.spec.?template.orValue(dyn({}))
  account: >-
    (pod.?spec.?serviceAccountName.orValue('') == '' ? 'default' : pod.spec.serviceAccountName)
  # Whether pool `p` authorizes `pod`.
  authorizes: >-
    [pod.?metadata.?labels.orValue({})].all(labels, p.podSelector.all(r, <<meets>>)) &&
    (p.namespaces == '' || request.namespace.matches(p.namespaces)) &&
    (p.accounts == '' || (request.namespace + '/' + <<account>>).matches(p.accounts))
  authorized: "[variables.pod].all(pod, <<authorizes>>)"
  was_authorized: "[variables.oldPod].all(pod, <<authorizes>>)"
  # Whether `pod` tolerates all the taints of pool `p`, and whether it names one of them.
  tolerates: p.taints.all(taint, pod.?spec.?tolerations.orValue([]).exists(t, <<matches>>))
  names_a_taint: >-
    pod.?spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') != '' &&
    p.taints.exists(taint, <<matches>>))
  # Whether no node can meet both the selector of pool `p` and the placement of `pod`.
  rules_pool_out: >-
    p.nodeSelector.exists(r, pod.?spec.?nodeSelector[?r.key].hasValue() &&
    (r.operator == 'DoesNotExist' ||
    r.operator != 'Exists' && (pod.spec.nodeSelector[r.key] in r.values) != (r.operator == 'In'))) ||
    size(pod<<required_terms>>) > 0 && pod<<required_terms>>.all(term,
    p.nodeSelector.exists(r, r.operator == 'In' ?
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

  # For each family, the members that `texts` name. Its `patterns` say what stands before and after
  # a value there. Lists are joined and split again, since CEL cannot flatten them. The added space
  # is for cel-cpp, whose substring cannot start at the end of a text.
  members_by_family: >-
    variables.families.map(f, f.patterns.map(around, texts.map(s,
    s.startsWith(around[0]) && s.endsWith(around[1]) && size(s) >= size(around[0]) + size(around[1]),
    '=' + (s + ' ').substring(size(around[0]), size(s) - size(around[1]))).join(' ')).join(' ').split(' ')
    .map(s, s.matches('^=([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'), s.replace('=', ''))
    .map(v, f.tenants.all(r, size(r.values) == 0 || (v in r.values) == (r.operator == 'In')),
    <<member>>))
  members: "[<<members_by_family>>].map(lists, <<flattened>>)[0]"
  # Family `f` with the value `v`, which is a valid label value: only its dots need escaping.
  member: >-
    {'name': dyn(f.name.replace('{value}', v)), 'family': dyn(f.name), 'confine': dyn(f.confine),
    'audience': dyn(f.audience.replace('{value}', v)), 'outside': dyn(f.outside),
    'taintList': dyn(f.taintList.replace('{value}', v)),
    'namespaces': dyn(f.namespaces.replace('\\{value\\}', v.replace('.', '[.]'))),
    'accounts': dyn(f.accounts.replace('\\{value\\}', v.replace('.', '[.]'))),
    'nodeSelector': dyn(f.nodeSelector.map(r, <<filled>>)),
    'podSelector': dyn(f.podSelector.map(r, <<filled>>)),
    'taints': dyn(f.taints.map(t, {'key': string(t.key.replace('{value}', v)),
    'value': string(t.value.replace('{value}', v)), 'effect': string(t.effect)}))}
  filled: >-
    {'key': dyn(r.key), 'operator': dyn(r.operator),
    'values': dyn(r.values.map(x, x.replace('{value}', v)))}
  # The texts in which a node's `labels` or a `pod` can name a tenant.
  node_texts: labels.map(key, 'node ' + key + '=' + labels[key])
  toleration_texts: >-
    pod.?spec.?tolerations.orValue([]).map(t, 'taint ' + t.?key.orValue('')) +
    pod.?spec.?tolerations.orValue([]).map(t, 'taint ' + t.?key.orValue('') + '=' + t.?value.orValue(''))
  placement_texts: >-
    [pod.?spec.?nodeSelector.orValue({})].map(labels, <<node_texts>>)[0] +
    pod<<required_terms>>.map(term, term.?matchExpressions.orValue([]).map(e, e.operator == 'In',
    e.?values.orValue([]).map(x, 'node ' + e.key + '=' + x).join(',')).join(',')).join(',').split(',')
  identity_texts: >-
    ['namespace ' + request.namespace, 'account ' + <<account>>] +
    [pod.?metadata.?labels.orValue({})].map(labels, labels.map(key, 'label ' + key + '=' + labels[key]))[0]
  # The members whose node has these `labels`.
  node_members: "[<<node_texts>>].map(texts, <<members>>)[0]"
  selects: p.nodeSelector.all(r, <<meets>>)

  # Each Kind/name under which an exemption may know the pods of `owners`.
  owner_names: >-
    owners.map(o, string(o.kind) + '/' + string(o.name)) +
    owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(variables.deploymentHash),
    'Deployment/' + o.name.substring(0, size(o.name) - size(variables.deploymentHash))) +
    owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith(variables.rolloutHash),
    'Rollout/' + o.name.substring(0, size(o.name) - size(variables.rolloutHash))) +
    owners.map(o, o.kind == 'Job' && o.name.matches(<<cron_suffix>>),
    'CronJob/' + o.name.substring(0, size(o.name) - 9))
  # Whether exemption `e` names one of these `names`.
  has_name: >-
    e.scope in [string(request.namespace), '*'] && names.exists(name,
    (request.namespace + '/' + name + ' as ' + variables.account).matches(e.names))
  # The same, and it lists the pod's images.
  is_named: <<has_name>><<and_lists_images>>
  # Whether exemption `e` holds in pool `p`. Only * in a glob can match all of a family.
  covers: "[p.name, p.family].exists(n, n.replace('{value}', <<opaque>>).matches(e.pools))"
  exempt: (variables.mirrorPod || variables.held.exists(e, e.rules.contains(<<rule>>) && <<covers>>))
  # An exemption from blanket-toleration opens no pool. Only one from unauthorized-pod or from
  # unauthorized-toleration does.
  accepted_but_not_let_in: >-
    (<<blanket_rule_off>> || variables.held.exists(e, e.rules.contains('blanket-toleration'))) &&
    !variables.held.exists(e, e.rules.contains('unauthorized-') && <<covers>>)
  node_exempt: >-
    variables.nodeExemptions.exists(e, object.metadata.name.matches(e.names) && <<covers>>)

  # Every container of `pod`, and the image of container `c`.
  containers: >-
    (pod.?spec.?containers.orValue([]) + pod.?spec.?initContainers.orValue([]) +
    pod.?spec.?ephemeralContainers.orValue([]))
  image: string(c.?image.orValue(''))
  name_and_image: string(c.name) + '=' + <<image>>
  image_changed: >-
    [<<pod>>].map(pod, <<containers>>.map(c, <<name_and_image>>)) !=
    [<<old_pod>>].map(pod, <<containers>>.map(c, <<name_and_image>>))
  # Whether an update costs the object what its exemptions give it. `lifts` says which of them count.
  # What none of them holds for may still take listed images, a container at a time.
  lapses: >-
    (size(variables.newImages) > 0 && variables.guarding.exists(e, <<lifts>>) &&
    !variables.held.exists(e, <<lifts>>) && (variables.oldHeld.exists(e, <<lifts>>) ||
    !variables.naming.exists(e, <<lifts>> && <<lists_new_images>>) &&
    variables.guarding.exists(e, <<lifts>> && !<<lists_new_images>>)))
  lists_new_images: variables.newImages.all(i, i.matches(e.images))

  from_kubelet: >-
    'system:nodes' in request.userInfo.?groups.orValue([])
  from_break_glass: >-
    (request.userInfo.username in <<break_glass_users>> ||
    request.userInfo.?groups.orValue([]).exists(group, group in <<break_glass_groups>>))
  labels_changed: object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({})
  # Whether the update changes a label that authorizes pods.
  relabelled: >-
    <<authorizing_keys>>.exists(key,
    object.metadata.?labels[?key].orValue('-') != oldObject.metadata.?labels[?key].orValue('-'))
  pinned: object.spec.?nodeName.orValue('') != ''
  not_a_scheduler: "!(request.userInfo.username in <<schedulers>>)"

# These are [] where there is no family.
familyVariables:
  toleratedMembers: >-
    [variables.pod].map(pod, [<<toleration_texts>> + <<placement_texts>>].map(texts, <<members>>)[0])[0]
  ownMembers: >-
    [variables.pod].map(pod, [<<identity_texts>> + <<placement_texts>>].map(texts, <<members>>)[0])[0]
  oldOwnMembers: >-
    [variables.oldPod].map(pod, [<<identity_texts>> + <<placement_texts>>].map(texts, <<members>>)[0])[0]
  # A pod can name its tenant twice, as in its namespace and in a label.
  ownMemberByFamily: >-
    [variables.pod].map(pod, [<<identity_texts>>].map(texts, <<members_by_family>>)[0])[0]
    .map(members, members.filter(p, <<authorized>>)).map(own, size(own) > 0 ? [own[0]] : [])
  hostMembers: "[params.metadata.?labels.orValue({})].map(labels, <<node_members>>)[0]"
  nodeMembersByFamily: >-
    [variables.nodeLabels].map(labels, [<<node_texts>>].map(texts, <<members_by_family>>)[0])[0]
  oldNodeMembers: "[variables.oldNodeLabels].map(labels, <<node_members>>)[0]"

variables:
  pod: <<pod>>
  oldPod: <<old_pod>>
  tolerations: variables.pod.?spec.?tolerations.orValue([])
  labels: variables.pod.?metadata.?labels.orValue({})
  account: "[variables.pod].map(pod, string(<<account>>))[0]"
  toleratedPools: >-
    (variables.pools + variables.toleratedMembers).filter(p,
    p.taints.all(taint, variables.tolerations.exists(t, <<matches>>)))
  ownPlain: variables.pools.filter(p, <<authorized>>)
  # The pools of the node that a binding of the policy has joined.
  hostPools: >-
    [params.metadata.?labels.orValue({})].map(labels,
    (variables.pools + variables.hostMembers).filter(p, <<selects>>))[0]

  # Anyone can write an owner reference or an annotation, so both count only from the right user.
  owners: object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  believedOwners: "request.userInfo.username in <<controllers>> ? variables.owners : []"
  mirrorPod: >-
    request.kind.kind == 'Pod' && <<from_kubelet>> &&
    'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({})
  deploymentHash: "'-' + variables.labels[?'pod-template-hash'].orValue('')"
  rolloutHash: "'-' + variables.labels[?'rollouts-pod-template-hash'].orValue('')"
  names: >-
    [request.kind.kind == 'Pod' && size(variables.owners) > 0 ? '/' :
    request.kind.kind + '/' + string(object.metadata.name)] +
    [variables.believedOwners].map(owners, <<owner_names>>)[0]
  # The exemptions that name the object.
  held: variables.exemptions.filter(e, [variables.names].all(names, <<is_named>>))
  # Whether one would, if its owner were believed.
  onlyOwnerExempt: >-
    size(variables.believedOwners) == 0 && [variables.owners].all(owners,
    [<<owner_names>>].all(names, variables.exemptions.exists(e, <<is_named>>))) &&
    size(variables.owners) > 0
  # The exemptions that name it, whatever their images.
  naming: variables.exemptions.filter(e, [variables.names].all(names, <<has_name>>))
  images: "[variables.pod].map(pod, <<containers>>.map(c, <<image>>))[0]"
  # A DaemonSet's pod loses its affinity, and is tied to one node by name. These labels are what the
  # daemon-pod policy selects by.
  tied: >-
    request.operation == 'CREATE' && request.kind.kind == 'Pod' &&
    variables.believedOwners.exists(o, o.kind == 'DaemonSet' && !o.?apiVersion.orValue('').contains('.')) &&
    'controller-revision-hash' in variables.labels &&
    !('statefulset.kubernetes.io/pod-name' in variables.labels) &&
    size(variables.pod<<required_terms>>) > 0 && variables.pod<<required_terms>>.all(term,
    term.?matchFields.orValue([]).exists(f, f.key == 'metadata.name' && f.operator == 'In'))

  # What can add tolerations to the pod, in words.
  runtimeClass: variables.pod.?spec.?runtimeClassName.orValue('')
  resources: >-
    (variables.pod.?spec.?containers.orValue([]) + variables.pod.?spec.?initContainers.orValue([]))
    .map(c, c.?resources.?limits.orValue({}).map(name, name.contains('/'), string(name)).join(' '))
    .join(' ').split(' ').filter(name, name != '')
  namespaceDefaults: >-
    namespaceObject.?metadata.?annotations[?'scheduler.alpha.kubernetes.io/defaultTolerations'].orValue('')
  # The sentences that end a denial, or ''.
  ifInjected: >-
    [request.kind.kind != 'Pod' ? [] :
    (variables.runtimeClass == '' ? [] : ['RuntimeClass ' + variables.runtimeClass]) +
    (variables.namespaceDefaults == '' ? [] : ['the defaultTolerations annotation of its namespace']) +
    variables.resources.map(name, variables.tolerations.exists(t, t.?key.orValue('') == name),
    'its request for ' + name)].map(sources, size(sources) == 0 ? '' :
    ' If its author did not write that toleration, it comes from ' + sources.join(' or ') +
    ': change that instead.')[0]
  ifNotBelieved: >-
    variables.onlyOwnerExempt ?
    ' Its owner is exempt, which counts only when a known controller asks: if ' +
    request.userInfo.username + ' is one, add it to admission.controllers.' : ''
  ifUnlisted: >-
    [variables.naming.map(e, variables.images.filter(i, !i.matches(e.images))).filter(own, size(own) > 0)]
    .map(found, size(found) == 0 ? '' : ' An exemption names this workload, but not its image ' +
    found[0][0].replace('\n', ' ') +
    ': use a listed image instead, or add this one to the images of that exemption.')[0]
  ifDebugging: >-
    request.kind.kind == 'Pod' && object.metadata.name.startsWith('node-debugger-') ?
    ' For kubectl debug node, ask someone who is in admission.breakGlass.' : ''

  # A node.
  nodeLabels: object.metadata.?labels.orValue({})
  oldNodeLabels: oldObject.metadata.?labels.orValue({})
  nodeTaints: object.?spec.?taints.orValue([])
  nodePools: >-
    (variables.pools + [variables.nodeMembersByFamily].map(lists, <<flattened>>)[0]).filter(p,
    [variables.nodeLabels].all(labels, <<selects>>))
  oldNodePools: >-
    (variables.pools + variables.oldNodeMembers).filter(p,
    [variables.oldNodeLabels].all(labels, <<selects>>))
  unprotected: >-
    variables.nodePools.filter(p,
    p.taints.exists(taint, !variables.nodeTaints.exists(t, <<is_taint>>)) && !(<<node_exempt>>))
