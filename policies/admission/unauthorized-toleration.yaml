- name: toleration
  rule: unauthorized-toleration
  operations: [CREATE, UPDATE]
  resources: [pods, workloads]
  variables:
    copied: >-
      !variables.authorized && variables.tolerations.exists(t, t.?key.orValue('') != '' &&
      variables.taints.exists(taint, <<matches>>))
    oldViolation: >-
      oldObject != null && !variables.wasAuthorized &&
      variables.taints.all(taint, variables.oldTolerations.exists(t, <<matches>>)) &&
      (variables.oldTolerations.exists(t, t.?key.orValue('') != '' &&
      variables.taints.exists(taint, <<matches>>)) ||
      variables.acceptedButNotLetIn && ![variables.oldPod].exists(pod, <<rules_pool_out>>))
    # A DaemonSet's pod loses its affinity, and is tied to one node by name. The next policy judges
    # it by that node. These labels are what that policy selects by.
    tied: >-
      request.operation == 'CREATE' && request.kind.kind == 'Pod' &&
      variables.believedOwners.exists(o, o.kind == 'DaemonSet' && !o.?apiVersion.orValue('').contains('.')) &&
      'controller-revision-hash' in variables.labels &&
      !('statefulset.kubernetes.io/pod-name' in variables.labels) &&
      size(variables.pod<<required_terms>>) > 0 && variables.pod<<required_terms>>.all(term,
      term.?matchFields.orValue([]).exists(f, f.key == 'metadata.name' && f.operator == 'In'))
  validations:
    - expression: >-
        !variables.toleratesPool || !variables.copied || variables.oldViolation || variables.exempt
      message: >-
        unauthorized-toleration: pool <<pool>> is only for <<audience>>, and this pod tolerates its
        taints. Fix: remove the toleration for <<taint_list>>.
    - expression: >-
        !variables.toleratesPool || variables.copied || !variables.uninvited || variables.tied ||
        variables.oldViolation || variables.exempt
      message: <<uninvited_message>>

# Under either pinning this runs once for each of the pool's nodes, but only for DaemonSets' pods.
- name: daemon-pod
  rule: unauthorized-toleration
  operations: [CREATE]
  resources: [pods]
  joinsNodes: always
  onlyWithAcceptedBlanket: true
  objectSelector:
    - {key: controller-revision-hash, operator: Exists}
    - {key: statefulset.kubernetes.io/pod-name, operator: DoesNotExist}
  matchConditions:
    tied-to-a-pool-node: >-
      object<<required_terms>>.exists(term, term.?matchFields.orValue([]).exists(f,
      f.operator == 'In' && params.metadata.name in f.?values.orValue([])))
  validations:
    - expression: "!variables.toleratesPool || !variables.uninvited || variables.exempt"
      message: <<uninvited_message>>

# Labels can also be changed through pods/status.
- name: toleration-relabel
  rule: unauthorized-toleration
  operations: [UPDATE]
  resources: [pods, pods/status]
  onRelabel: true
  validations:
    - expression: >-
        !variables.wasAuthorized || variables.authorized || !variables.toleratesPool ||
        variables.exempt
      message: >-
        unauthorized-toleration: this pod tolerates the taints of pool <<pool>>, which is only for
        <<audience>>. Fix: keep its labels, or delete the pod.
