# Pods are judged, and not their workloads: a RuntimeClass or --mutate can give them their selector.
# A DaemonSet is the exception, since its pods lose their affinity.
- name: confine
  rule: pod-not-confined
  needs: confine
  allPools: true
  operations: [CREATE, UPDATE]
  resources: [pods, pods/status, daemonsets]
  matchConditions:
    could-change-it: oldObject == null || request.kind.kind != 'Pod' || <<labels_changed>>
  snippets:
    # Whether every node that `pod` could use is in one of the pools `own`.
    stays: >-
      [pod<<required_terms>>].map(terms, size(terms) > 0 ? terms : [dyn({})])[0].all(term,
      own.exists(q, q.nodeSelector.all(r,
      [pod.?spec.?nodeSelector.orValue({})].all(labels, r.key in labels && <<meets>>) ||
      term.?matchExpressions.orValue([]).exists(e, e.key == r.key && <<implies>>))))
    # Whether every node that meets the expression `e` meets the requirement `r`.
    implies: >-
      (r.operator == 'Exists' || r.values == ['{value}'] ? !(e.operator in ['NotIn', 'DoesNotExist']) :
      r.operator == 'In' ? e.operator == 'In' && e.?values.orValue([]).all(x, x in r.values) :
      e.operator == 'DoesNotExist' || r.operator == 'NotIn' &&
      (e.operator == 'In' && !e.?values.orValue([]).exists(x, x in r.values) ||
      e.operator == 'NotIn' && r.values.all(x, x in e.?values.orValue([]))))
  variables:
    own: (variables.pools + variables.ownMembers).filter(p, <<authorized>>)
    oldOwn: "oldObject == null ? [] : (variables.pools + variables.oldOwnMembers).filter(p, <<was_authorized>>)"
    wasLoose: >-
      variables.oldOwn.exists(p, p.confine) &&
      ![variables.oldOwn].all(own, [variables.oldPod].all(pod, <<stays>>))
    loose: >-
      variables.own.filter(p, p.confine && !<<exempt>> && !variables.tied && !variables.wasLoose &&
      ![variables.own].all(own, [variables.pod].all(pod, <<stays>>)))
  validations:
    - pools: loose
      helpedBy: ownerIfExempt
      message: >-
        pool {{p.name}} confines its pods, and nothing holds this one inside. Fix: give it a
        nodeSelector or a required node affinity for
        {{p.nodeSelector.map(r, r.key + ' ' + r.operator + ' [' + r.values.join(', ') + ']').join(' and ')}},
        or exempt it from pod-not-confined.{{variables.ifNotBelieved}}
      withImages: "{{variables.ifUnlisted}}"
