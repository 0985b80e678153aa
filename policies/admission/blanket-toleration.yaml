- name: blanket-toleration
  rule: blanket-toleration
  perPool: false
  operations: [CREATE, UPDATE]
  resources: [pods, workloads]
  matchConditions:
    has-one: <<pod>>.?spec.?tolerations.orValue([]).exists(t, <<is_blanket>>)
  variables:
    blanket: variables.tolerations.filter(t, <<is_blanket>>)
    oldBlanket: variables.oldPod.?spec.?tolerations.orValue([]).filter(t, <<is_blanket>>)
    widened: >-
      variables.blanket.exists(t, !variables.oldBlanket.exists(old,
      old.?effect.orValue('') in ['', string(t.?effect.orValue(''))] &&
      (!has(old.tolerationSeconds) || has(t.tolerationSeconds))))
  validations:
    - expression: >-
        !variables.widened || variables.mirrorPod ||
        variables.held.exists(e, e.rules.contains(<<rule>>))
      helpedBy: ownerIfExempt
      message: >-
        a toleration with operator Exists and no key tolerates the taints of every
        pool<<pool_names>>. Fix: give it the key of the taint that it needs, or exempt the workload
        in the taint-auditor
        config.{{variables.ifInjected}}{{variables.ifNotBelieved}}{{variables.ifDebugging}}
      withImages: "{{variables.ifUnlisted}}"
