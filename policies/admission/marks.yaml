# With `pinning: marked`, these label the few requests that must be joined to the pools' nodes.

- name: mark-node-name
  rule: unauthorized-pod
  pinning: [marked]
  operations: [CREATE]
  resources: [pods]
  matchConditions:
    pinned: <<pinned>> && !(<<from_kubelet>>)
  mutations: &mark
    - >-
      has(object.metadata.labels) ?
      [JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey(<<pinned_mark>>), value: 'true'}] :
      [JSONPatch{op: 'add', path: '/metadata/labels', value: {<<pinned_mark>>: 'true'}}]

- name: mark-binding
  rule: unauthorized-pod
  pinning: [marked]
  operations: [CREATE]
  resources: [bindings, pods/binding]
  matchConditions:
    not-a-scheduler: <<not_a_scheduler>>
  mutations: *mark

# A label stays on the pod, so this one alternates, and the join runs only when it does.
- name: mark-relabel
  rule: unauthorized-pod
  pinning: [marked]
  needs: podSelector
  operations: [UPDATE]
  resources: [pods, pods/status]
  matchConditions:
    relabelled: <<pinned>> && <<relabelled>>
  variables:
    next: "oldObject.metadata.?labels[?<<relabelled_mark>>].orValue('') == 'odd' ? 'even' : 'odd'"
  mutations:
    - >-
      has(object.metadata.labels) ?
      [JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey(<<relabelled_mark>>), value: variables.next}] :
      [JSONPatch{op: 'add', path: '/metadata/labels', value: {<<relabelled_mark>>: variables.next}}]
