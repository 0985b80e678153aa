- name: toleration
  rule: unauthorized-toleration
  operations: [CREATE, UPDATE]
  resources: [pods, workloads]
  variables:
    violation: >-
      variables.tolerations.exists(t, t.?key.orValue('') != '' &&
      variables.taints.exists(taint, <<matches>>)) && variables.toleratesPool && !variables.authorized
    oldViolation: >-
      !variables.wasAuthorized &&
      variables.taints.all(taint, variables.oldTolerations.exists(t, <<matches>>)) &&
      variables.oldTolerations.exists(t, t.?key.orValue('') != '' &&
      variables.taints.exists(taint, <<matches>>))
  validations:
    - expression: "!variables.violation || variables.oldViolation || variables.exempt"
      message: >-
        unauthorized-toleration: pool <<pool>> is only for <<audience>>, and this pod tolerates its
        taints. Fix: remove the toleration for <<taint_list>>.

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
