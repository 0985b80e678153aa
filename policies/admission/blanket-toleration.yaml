- name: blanket-toleration
  rule: blanket-toleration
  perPool: false
  operations: [CREATE, UPDATE]
  resources: [pods, workloads]
  variables:
    blanket: variables.tolerations.filter(t, <<is_blanket>>)
    oldBlanket: variables.oldTolerations.filter(t, <<is_blanket>>)
    widened: >-
      variables.blanket.exists(t, !variables.oldBlanket.exists(old,
      old.?effect.orValue('') in ['', string(t.?effect.orValue(''))] &&
      (!has(old.tolerationSeconds) || has(t.tolerationSeconds))))
  validations:
    - expression: "size(variables.blanket) == 0 || !variables.widened || variables.exempt"
      message: >-
        blanket-toleration: a toleration with operator Exists and no key tolerates the taints of
        every pool<<pool_names>>. Fix: give it the key of the taint that it needs, or exempt the
        workload in the taint-auditor config.
