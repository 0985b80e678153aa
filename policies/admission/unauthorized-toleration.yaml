- name: toleration
  rule: unauthorized-toleration
  operations: [CREATE, UPDATE]
  resources: [pods, workloads]
  matchConditions:
    could-tolerate-a-pool: >-
      <<pod>>.?spec.?tolerations.orValue([]).exists(t, t.?key.orValue('').matches(<<taint_keys>>))
  variables:
    # An update may keep a violation that was there.
    entered: >-
      variables.toleratedPools.filter(p, !(<<authorized>>) && !<<exempt>> &&
      !(oldObject != null && [variables.oldPod].all(pod, !(<<authorizes>>) && <<tolerates>> &&
      (<<names_a_taint>> || <<accepted_but_not_let_in>> && !(<<rules_pool_out>>)))))
    copied: variables.entered.filter(p, [variables.pod].all(pod, <<names_a_taint>>))
    # The next policy judges a DaemonSet's pod, by the node that it is tied to.
    uninvited: >-
      variables.entered.filter(p, <<accepted_but_not_let_in>> && !variables.tied &&
      [variables.pod].all(pod, !<<names_a_taint>> && !(<<rules_pool_out>>)))
  validations:
    - pools: copied
      helpedBy: ownerIfExempt
      message: >-
        pool {{p.name}} is only for {{p.audience}}, and this pod tolerates its taints. Fix: remove
        the toleration for {{p.taintList}}.{{variables.ifInjected}}{{variables.ifNotBelieved}}
      withImages: "{{variables.ifUnlisted}}"
    - &uninvited
      pools: uninvited
      message: >-
        pool {{p.name}} is only for {{p.audience}}, and a blanket toleration does not let this pod
        in, even an exempt one. Fix: add the required node affinity {{p.outside}}, or exempt the
        workload from unauthorized-pod for this pool.
      withImages: "{{variables.ifUnlisted}}"

# Under any pinning this runs once for each of the pools' nodes, but only for DaemonSets' pods.
- name: daemon-pod
  rule: unauthorized-toleration
  needs: acceptedBlanket
  operations: [CREATE]
  resources: [pods]
  joinsNodes: true
  objectSelector:
    - {key: controller-revision-hash, operator: Exists}
    - {key: statefulset.kubernetes.io/pod-name, operator: DoesNotExist}
  matchConditions:
    tied-to-a-pool-node: >-
      object<<required_terms>>.exists(term, term.?matchFields.orValue([]).exists(f,
      f.operator == 'In' && params.metadata.name in f.?values.orValue([])))
  variables:
    uninvited: >-
      variables.hostPools.filter(p, <<accepted_but_not_let_in>> && !<<exempt>> &&
      [variables.pod].all(pod, <<tolerates>> && !(<<authorizes>>) && !(<<rules_pool_out>>)))
  validations: [*uninvited]

# Labels can also be changed through pods/status.
- name: toleration-relabel
  rule: unauthorized-toleration
  needs: podSelector
  operations: [UPDATE]
  resources: [pods, pods/status]
  matchConditions:
    relabelled: <<relabelled>>
  variables:
    lost: >-
      (variables.toleratedPools + variables.oldOwnMembers).filter(p,
      [variables.pod].all(pod, <<tolerates>>) && <<was_authorized>> && !(<<authorized>>) && !<<exempt>>)
  validations:
    - pools: lost
      message: >-
        pool {{p.name}} is only for {{p.audience}}, and this pod tolerates its taints. Fix: keep its
        labels, or delete the pod.
