# With `pinning: pool`, these run once for each of the pool's nodes, which is `params`.
# With `pinning: cluster`, they run once, and every node counts as the pool's.

- name: node-name
  rule: unauthorized-pod
  operations: [CREATE]
  resources: [pods]
  joinsNodes: byPinning
  matchConditions:
    on-a-guarded-node: object.spec.?nodeName.orValue('') <<is_guarded_node>>
  validations:
    - expression: variables.authorized || variables.exempt
      message: >-
        unauthorized-pod: pool <<pool>> is only for <<audience>>, and spec.nodeName puts this pod on
        <<guarded_node>>. Fix: remove nodeName, and let the scheduler place it.

# A Binding does not carry the pod's labels, so only its sender can be judged.
- name: binding
  rule: unauthorized-pod
  operations: [CREATE]
  resources: [bindings, pods/binding]
  joinsNodes: byPinning
  matchConditions:
    not-a-scheduler: "!(request.userInfo.username in <<schedulers>>)"
  variables:
    target: object.target.?name.orValue('')
  validations:
    - expression: "!(variables.target <<is_guarded_node>>)"
      message: >-
        unauthorized-pod: to protect pool <<pool>>, only a scheduler may bind a pod to
        <<guarded_node>>. Fix: let the scheduler place it, or add this user to admission.schedulers.

- name: relabel
  rule: unauthorized-pod
  operations: [UPDATE]
  resources: [pods, pods/status]
  joinsNodes: byPinning
  onRelabel: true
  matchConditions:
    on-a-guarded-node: object.spec.?nodeName.orValue('') <<is_guarded_node>>
  validations:
    - expression: "!variables.wasAuthorized || variables.authorized || variables.exempt"
      message: >-
        unauthorized-pod: pool <<pool>> is only for <<audience>>, and this pod is on
        <<guarded_node>>. Fix: keep its labels, or delete the pod.
