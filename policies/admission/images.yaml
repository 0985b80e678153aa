# The other policies let an update keep a violation, so they would let an exempt workload swap its
# image. These judge a change of image, and exist only where an exemption has `images`.

- name: blanket-toleration-image
  rule: blanket-toleration
  perPool: false
  needs: images
  operations: [UPDATE]
  resources: &resources [pods, pods/ephemeralcontainers, workloads]
  matchConditions:
    image-changed: <<image_changed>>
  snippets:
    lifts: e.rules.contains(<<rule>>)
  variables: &variables
    # Whoever asks, the object is known by the owner that it had. `image-owner` guards that.
    owners: oldObject.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
    believedOwners: variables.owners
    labels: variables.oldPod.?metadata.?labels.orValue({})
    oldImages: "[variables.oldPod].map(pod, <<containers>>.map(c, <<image>>))[0]"
    oldContainers: "[variables.oldPod].map(pod, <<containers>>.map(c, <<name_and_image>>))[0]"
    newImages: >-
      [variables.pod].map(pod,
      <<containers>>.map(c, !((<<name_and_image>>) in variables.oldContainers), <<image>>))[0]
    # An object can shed its name first, with its owner reference, its labels or its account. So an
    # exemption also guards whatever has one of its images in its namespace.
    guarding: >-
      variables.exemptions.filter(e, e.images != '' && e.scope in [string(request.namespace), '*'] &&
      request.namespace.matches(e.namespaces) &&
      (variables.oldImages.exists(i, i.matches(e.images)) || [variables.names].all(names, <<has_name>>)))
    oldHeld: variables.naming.filter(e, variables.oldImages.all(i, i.matches(e.images)))
    unlisted: >-
      (variables.newImages.filter(i, variables.guarding.exists(e, !i.matches(e.images))) +
      variables.newImages)[0].replace('\n', ' ')
    whatHelps: >-
      variables.guarding.exists(e, e in variables.naming) ?
      'its exemption does not hold with the image ' + variables.unlisted + '. Fix: use a listed ' +
      'image, or add this one to the images of that exemption in the taint-auditor config.' :
      'it has the image of an exemption that does not name it, so it may not take the image ' +
      variables.unlisted + '. Fix: use an image that the exemption lists, or exempt this workload.'
  validations:
    - expression: "!(variables.tolerations.exists(t, <<is_blanket>>) && <<lapses>>)"
      message: this pod tolerates the taints of every pool<<pool_names>>, and {{variables.whatHelps}}

- name: toleration-image
  rule: unauthorized-toleration
  needs: images
  operations: [UPDATE]
  resources: *resources
  matchConditions:
    image-changed: <<image_changed>>
  snippets:
    lifts: e.rules.contains(wanted) && <<covers>>
  variables:
    <<: *variables
    # Either kind of exemption lets an accepted blanket toleration in.
    tolerated: >-
      variables.toleratedPools.filter(p, !(<<authorized>>) && [variables.pod].all(pod,
      <<names_a_taint>> ? [<<rule>>].all(wanted, <<lapses>>) :
      (<<blanket_rule_off>> || variables.held.exists(e, e.rules.contains('blanket-toleration'))) &&
      !(<<rules_pool_out>>) && ['unauthorized-'].all(wanted, <<lapses>>)))
  validations:
    - pools: tolerated
      message: >-
        pool {{p.name}} is only for {{p.audience}}. This pod tolerates its taints, and
        {{variables.whatHelps}}

# Under any pinning this runs once for each of the pools' nodes, in the exemptions' namespaces.
- name: node-name-image
  rule: unauthorized-pod
  needs: images
  operations: [UPDATE]
  resources: *resources
  joinsNodes: true
  matchConditions:
    changed-on-this-node: <<pod>>.?spec.?nodeName.orValue('') == params.metadata.name && <<image_changed>>
  snippets:
    lifts: e.rules.contains(<<rule>>) && <<covers>>
  variables:
    <<: *variables
    inside: variables.hostPools.filter(p, !(<<authorized>>) && <<lapses>>)
  validations:
    - pools: inside
      message: >-
        pool {{p.name}} is only for {{p.audience}}. This pod is on one of its nodes, and
        {{variables.whatHelps}}

# Dropping an owner gains nothing, and the garbage collector must be able to. Taking another would
# bring that owner's exemptions to the next change of image.
- name: image-owner
  rule: unauthorized-pod
  perPool: false
  needs: images
  operations: [UPDATE]
  resources: [pods, jobs, jobs/status, replicasets, replicasets/status]
  matchConditions:
    owner-changed-by-hand: >-
      object.metadata.?ownerReferences.orValue([]) != oldObject.metadata.?ownerReferences.orValue([]) &&
      !(request.userInfo.username in <<controllers>>)
  variables:
    <<: *variables
    newOwners: >-
      object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false) &&
      !variables.owners.exists(old, old.kind == o.kind && old.name == o.name))
    # Which Deployment a ReplicaSet stands for depends on a label, which a later update could set.
    gains: >-
      variables.newOwners.exists(o, o.kind == 'ReplicaSet') ||
      [variables.newOwners].all(owners, [<<owner_names>>].all(names,
      variables.exemptions.exists(e, <<has_name>> && !(e in variables.guarding + variables.naming))))
  validations:
    - expression: size(variables.guarding) == 0 || !variables.gains
      helpedBy: controllers
      message: >-
        an exemption limits the images of this {{request.kind.kind}}, and another owner could lift
        that limit. Fix: keep its owner. If {{request.userInfo.username}} is a controller, add it to
        admission.controllers.
