# Three routes skip the scheduler, and each has two policies.
#
# The first joins the request to the pools' nodes: it runs once for each, which is `params`. With
# `pinning: pool` it does so for every request, and with `marked` only for one that has the mark.
#
# The second runs once, and takes any node to be in every pool. With `pinning: cluster` it judges
# every request, and with `marked` those that lack the mark. So a failure to mark opens nothing.

- name: node-name
  rule: unauthorized-pod
  pinning: [pool, marked]
  operations: [CREATE]
  resources: [pods]
  joinsNodes: true
  selects: pinned
  matchConditions:
    on-this-node: object.spec.?nodeName.orValue('') == params.metadata.name
  variables:
    entered: variables.hostPools.filter(p, !(<<authorized>>) && !<<exempt>>)
  validations:
    - pools: entered
      helpedBy: ownerIfExempt
      message: >-
        pool {{p.name}} is only for {{p.audience}}, and spec.nodeName puts this pod on one of its
        nodes. Fix: remove nodeName, and let the scheduler place
        it.{{variables.ifNotBelieved}}{{variables.ifDebugging}}
      withImages: "{{variables.ifUnlisted}}"

- name: node-name-anywhere
  rule: unauthorized-pod
  pinning: [cluster, marked]
  operations: [CREATE]
  resources: [pods]
  matchConditions:
    pinned: <<pinned>> && <<lacks_pinned_mark>>
  variables:
    entered: variables.pools.filter(p, !(<<authorized>>) && !<<exempt>>)
  validations:
    - pools: entered
      helpedBy: ownerIfExempt
      message: >-
        pool {{p.name}} is only for {{p.audience}}, and spec.nodeName puts this pod on a node that
        may be its own (<<why_anywhere>>). Fix: remove nodeName, and let the scheduler place
        it.{{variables.ifNotBelieved}}{{variables.ifDebugging}}
      withImages: "{{variables.ifUnlisted}}"

# A Binding does not carry the pod's labels, so only its sender can be judged.
- name: binding
  rule: unauthorized-pod
  pinning: [pool, marked]
  operations: [CREATE]
  resources: [bindings, pods/binding]
  joinsNodes: true
  selects: pinned
  matchConditions:
    to-this-node: object.target.?name.orValue('') == params.metadata.name && <<not_a_scheduler>>
  validations:
    - pools: hostPools
      helpedBy: schedulers
      message: >-
        pool {{p.name}} lets only a scheduler bind a pod to one of its nodes. Fix: let the scheduler
        place it. If {{request.userInfo.username}} is one, add it to admission.schedulers.

- name: binding-anywhere
  rule: unauthorized-pod
  pinning: [cluster, marked]
  operations: [CREATE]
  resources: [bindings, pods/binding]
  matchConditions:
    not-a-scheduler: <<not_a_scheduler>> && <<lacks_pinned_mark>>
  validations:
    - pools: pools
      helpedBy: schedulers
      message: >-
        pool {{p.name}} lets only a scheduler bind a pod to a node that may be its own
        (<<why_anywhere>>). Fix: let the scheduler place it. If {{request.userInfo.username}} is
        one, add it to admission.schedulers.

- name: relabel
  rule: unauthorized-pod
  pinning: [pool, marked]
  needs: podSelector
  operations: [UPDATE]
  resources: [pods, pods/status]
  joinsNodes: true
  selects: relabelled
  matchConditions:
    on-this-node: object.spec.?nodeName.orValue('') == params.metadata.name
  variables:
    lost: variables.hostPools.filter(p, <<was_authorized>> && !(<<authorized>>) && !<<exempt>>)
  validations:
    - pools: lost
      message: >-
        pool {{p.name}} is only for {{p.audience}}, and this pod is on one of its nodes. Fix: keep
        its labels, or delete the pod.

- name: relabel-anywhere
  rule: unauthorized-pod
  pinning: [cluster, marked]
  needs: podSelector
  operations: [UPDATE]
  resources: [pods, pods/status]
  matchConditions:
    relabelled: <<pinned>> && <<relabelled>> && <<lacks_relabelled_mark>>
  variables:
    lost: >-
      (variables.pools + variables.oldOwnMembers).filter(p,
      <<was_authorized>> && !(<<authorized>>) && !<<exempt>>)
  validations:
    - pools: lost
      message: >-
        pool {{p.name}} is only for {{p.audience}}, and this pod is on a node that may be its own
        (<<why_anywhere>>). Fix: keep its labels, or delete the pod.

# A pod shows its CronJob or Deployment only in its owner's name, and a trusted controller creates
# it whoever made that owner. Tolerations in a template are judged as the owner's own. This covers
# what shows only in the pod: nodeName, and tolerations that the API server adds.
- name: posing
  rule: unauthorized-pod
  perPool: false
  needs: exemptions
  operations: [CREATE, UPDATE]
  resources: [jobs, replicasets]
  matchConditions:
    made-by-hand: "!(request.userInfo.username in <<controllers>>)"
  variables:
    podNames: >-
      [[{'kind': string(request.kind.kind), 'name': string(object.metadata.name)}]]
      .map(owners, <<owner_names>>)[0]
    poses: >-
      variables.exemptions.exists(e, [variables.podNames].all(names, <<is_named>>) && !(e in variables.held))
    gains: >-
      variables.pod.?spec.?nodeName.orValue('') != '' || variables.runtimeClass != '' ||
      size(variables.resources) > 0 || variables.namespaceDefaults != ''
  validations:
    - expression: "!variables.gains || variables.pod == variables.oldPod || !variables.poses"
      helpedBy: ownerIfExempt
      message: >-
        by its name, the pods of this {{request.kind.kind}} would pass for those of an exempt
        workload. Fix: give it another name, or an exemption of its own.{{variables.ifNotBelieved}}
