# JSONPatch with plain maps: the API server refuses ApplyConfiguration for these fields, and fails
# on lists of typed objects. An empty list or map is dropped between two mutations, so each one that
# creates a field also fills it.

- name: add-tolerations
  operations: [CREATE]
  resources: [pods]
  snippets: &valid
    # A tenant's value can make a key or a value that the API server would refuse.
    is_valid: >-
      taint.key.matches('^([-a-z0-9.]+/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
      taint.value.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
  variables:
    lacking: >-
      variables.mirrorPod ? [] :
      (variables.taints.filter(taint, variables.ownPlain.exists(p, taint in p.taints)) +
      [variables.ownMemberByFamily.map(own, size(own) > 0 ? own[0].taints : [])].map(lists, <<flattened>>)[0])
      .filter(taint, <<is_valid>> && !variables.tolerations.exists(t, <<matches>>))
  mutations:
    - >-
      (size(variables.lacking) > 0 && !has(object.spec.tolerations) ?
      [JSONPatch{op: 'add', path: '/spec/tolerations', value: []}] : []) +
      variables.lacking.map(taint, JSONPatch{op: 'add', path: '/spec/tolerations/-', value:
      {'key': string(taint.key), 'operator': 'Equal', 'value': string(taint.value),
      'effect': string(taint.effect)}})

# A pod that is exempt, is already tied to one node, or may use a second pool, is left alone: adding
# this pool's selector could leave it nowhere to run. So is one whose own nodeSelector says otherwise.
- name: add-placement
  rule: pod-not-confined
  operations: [CREATE]
  resources: [pods]
  needs: confiningPool
  variables:
    own: variables.ownPlain + [variables.ownMemberByFamily].map(lists, <<flattened>>)[0]
    wanted: >-
      size(variables.own) == 1 && variables.own[0].confine && variables.own[0].family != variables.own[0].name &&
      !(<<pinned>>) && !variables.owners.exists(o, o.kind == 'DaemonSet') &&
      [variables.own[0]].all(p, !<<exempt>> && [object.spec.?nodeSelector.orValue({})].all(labels,
      p.nodeSelector.all(r, !(r.key in labels) || <<meets>>))) ? variables.own[0].nodeSelector : []
    selector: variables.wanted.filter(r, r.operator == 'In' && size(r.values) == 1)
    expressions: variables.wanted.filter(r, !(r in variables.selector))
    terms: >-
      object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution
      .?nodeSelectorTerms.orValue([dyn({})])
  mutations:
    - >-
      (size(variables.selector) > 0 && !has(object.spec.nodeSelector) ?
      [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}] : []) +
      variables.selector.map(r, JSONPatch{op: 'add',
      path: '/spec/nodeSelector/' + jsonpatch.escapeKey(r.key), value: r.values[0]})
    - >-
      size(variables.expressions) == 0 ? [] :
      (has(object.spec.affinity) ? [] : [JSONPatch{op: 'add', path: '/spec/affinity', value: {}}]) +
      (object.spec.?affinity.?nodeAffinity.hasValue() ? [] :
      [JSONPatch{op: 'add', path: '/spec/affinity/nodeAffinity', value: {}}]) +
      [JSONPatch{op: 'add',
      path: '/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution',
      value: {'nodeSelectorTerms': variables.terms.map(term, {
      'matchFields': dyn(term.?matchFields.orValue([])),
      'matchExpressions': dyn(term.?matchExpressions.orValue([]) +
      variables.expressions.filter(r, !term.?matchExpressions.orValue([]).exists(e,
      e.key == r.key && e.operator == r.operator && e.?values.orValue([]) == r.values)))})}}]

# A taint with the same key and effect is replaced: two of them would be refused. So where a node's
# pools want two such taints, it gets neither.
- name: add-taints
  operations: [CREATE]
  resources: [nodes]
  snippets: *valid
  variables:
    wanted: >-
      variables.taints.filter(taint, variables.unprotected.exists(p, taint in p.taints)) +
      [variables.nodeMembersByFamily.map(own, size(own) > 0 && own[0] in variables.unprotected ? own[0].taints : [])]
      .map(lists, <<flattened>>)[0]
    missing: >-
      variables.wanted.filter(taint, <<is_valid>> && !variables.nodeTaints.exists(t, <<is_taint>>) &&
      variables.wanted.filter(other, other.key == taint.key && other.effect == taint.effect) == [taint])
  mutations:
    - >-
      size(variables.missing) == 0 ? [] :
      [JSONPatch{op: 'add', path: '/spec/taints', value:
      variables.nodeTaints.filter(t, !variables.missing.exists(taint,
      taint.key == t.?key.orValue('') && taint.effect == t.?effect.orValue(''))) +
      variables.missing}]
