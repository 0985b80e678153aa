- name: node-update
  rule: node-missing-taint
  operations: [UPDATE]
  resources: [nodes, nodes/status]
  validations:
    - expression: "!variables.unprotected || variables.wasInPool || variables.nodeExempt"
      message: >-
        node-missing-taint: this label puts an untainted node in pool <<pool>>. Fix: taint it first,
        with kubectl taint node NAME <<taint_list>>
    - expression: >-
        !variables.unprotected || !variables.wasInPool ||
        variables.missingTaints.all(taint, taint in variables.oldMissingTaints) || variables.nodeExempt
      message: >-
        node-missing-taint: the nodes of pool <<pool>> must keep <<taint_list>>. Fix: to retire the
        node from the pool, drain it and remove the pool's label first.
    - expression: "!variables.wasInPool || variables.inPool || !(<<from_kubelet>>)"
      message: >-
        node-missing-taint: a kubelet may not take its node out of pool <<pool>>. Fix: have an
        administrator change the label.

# Refusing a registration would stop a scale-up.
- name: node-registration
  rule: node-missing-taint
  operations: [CREATE]
  resources: [nodes]
  warnOnly: true
  validations:
    - expression: "!variables.unprotected || variables.nodeExempt"
      message: >-
        node-missing-taint: this node joins pool <<pool>> unprotected. Fix: add <<taint_list>> to
        the node group's template.
