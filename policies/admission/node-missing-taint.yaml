- name: node-update
  rule: node-missing-taint
  operations: [UPDATE]
  resources: [nodes, nodes/status]
  matchConditions:
    changed: <<labels_changed>> || object.?spec.?taints.orValue([]) != oldObject.?spec.?taints.orValue([])
  variables:
    joined: variables.unprotected.filter(p, !variables.oldNodePools.exists(old, old.name == p.name))
    stripped: >-
      variables.unprotected.filter(p, variables.oldNodePools.exists(old, old.name == p.name) &&
      p.taints.exists(taint, !variables.nodeTaints.exists(t, <<is_taint>>) &&
      oldObject.?spec.?taints.orValue([]).exists(t, <<is_taint>>)))
    # Roles that only report on a node, such as node-problem-detector's, may write its status.
    left: >-
      <<from_kubelet>> || request.?subResource.orValue('') == 'status' ?
      variables.oldNodePools.filter(p, !variables.nodePools.exists(now, now.name == p.name)) : []
  validations:
    - pools: joined
      message: >-
        pool {{p.name}} would get an untainted node by this label. Fix: taint it first, with kubectl
        taint node {{object.metadata.name}} {{p.taintList}}
    - pools: stripped
      message: >-
        pool {{p.name}} must keep {{p.taintList}} on its nodes. Fix: to retire the node from the
        pool, drain it and remove the pool's label first.
    - pools: left
      message: >-
        pool {{p.name}} would lose this node, and a kubelet may not do that, nor anyone through
        nodes/status. Fix: have an administrator change the label, with kubectl label node.

# Refusing a registration would stop a scale-up.
- name: node-registration
  rule: node-missing-taint
  operations: [CREATE]
  resources: [nodes]
  warnOnly: true
  validations:
    - pools: unprotected
      message: >-
        this node joins pool {{p.name}} unprotected. Fix: add {{p.taintList}} to the node group's
        template.
