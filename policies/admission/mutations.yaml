# JSONPatch with plain maps: the API server refuses ApplyConfiguration for these fields, and fails
# on lists of typed objects. An empty list or map is dropped between two mutations, so each one that
# creates a field also fills it.

- name: add-tolerations
  operations: [CREATE]
  resources: [pods]
  variables:
    lacking: >-
      variables.authorized && !variables.mirrorPod ?
      variables.taints.filter(taint, !variables.tolerations.exists(t, <<matches>>)) : []
  mutations:
    - >-
      (size(variables.lacking) > 0 && !has(object.spec.tolerations) ?
      [JSONPatch{op: 'add', path: '/spec/tolerations', value: []}] : []) +
      variables.lacking.map(taint, JSONPatch{op: 'add', path: '/spec/tolerations/-', value:
      {'key': string(taint.key), 'operator': 'Equal', 'value': string(taint.value),
      'effect': string(taint.effect)}})

# A pod that is already tied to one node, or that may use a second pool, is left alone: adding this
# pool's selector could leave it nowhere to run.
- name: add-placement
  operations: [CREATE]
  resources: [pods]
  onlyConfining: true
  variables:
    confined: >-
      variables.authorized && !(<<authorized_elsewhere>>) &&
      object.spec.?nodeName.orValue('') == '' && !variables.owners.exists(o, o.kind == 'DaemonSet')
    selector: "variables.confined ? <<selector_labels>> : {}"
    expressions: "variables.confined ? <<selector_expressions>> : []"
    terms: >-
      object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution
      .?nodeSelectorTerms.orValue([dyn({})])
  mutations:
    - >-
      (size(variables.selector) > 0 && !has(object.spec.nodeSelector) ?
      [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}] : []) +
      variables.selector.map(key, JSONPatch{op: 'add',
      path: '/spec/nodeSelector/' + jsonpatch.escapeKey(key), value: variables.selector[key]})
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
      variables.expressions.filter(e, !(e in term.?matchExpressions.orValue([]))))})}}]

# A taint with the same key and effect is replaced: two of them would be refused.
- name: add-taints
  operations: [CREATE]
  resources: [nodes]
  mutations:
    - >-
      !variables.unprotected || variables.nodeExempt ? [] :
      [JSONPatch{op: 'add', path: '/spec/taints', value:
      object.?spec.?taints.orValue([]).filter(t, !variables.missingTaints.exists(taint,
      taint.key == t.?key.orValue('') && taint.effect == t.?effect.orValue(''))) +
      variables.missingTaints}]
