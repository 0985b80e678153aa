# All that `taint-auditor history --audit-log` and `taint-auditor denials` need.
# The first rule that matches counts: to merge, put these before your own, without the last.
# A pod's body holds its environment values, so guard the log as you would a Secret.
apiVersion: audit.k8s.io/v1
kind: Policy
omitManagedFields: true
rules:
  # The server cannot log the outcome of an apply in YAML. So the arrival of each patch is logged too.
  - level: Request
    verbs: [patch]
    resources:
      - {group: "", resources: [pods/status, nodes/status]}
  - level: RequestResponse
    verbs: [patch]
    resources:
      - {group: "", resources: [pods, nodes]}
      - &namespaces {group: "", resources: [namespaces, namespaces/status, namespaces/finalize]}
      - &rbac {group: rbac.authorization.k8s.io}
      - &policies
        group: admissionregistration.k8s.io
        resources:
          - validatingadmissionpolicies
          - validatingadmissionpolicybindings
          - mutatingadmissionpolicies
          - mutatingadmissionpolicybindings

  # Status updates are most writes, and can change labels. Their requests alone show that.
  - level: Request
    omitStages: [RequestReceived]
    verbs: [update]
    resources:
      - {group: "", resources: [pods/status, nodes/status]}

  - level: RequestResponse
    omitStages: [RequestReceived]
    verbs: [create, update, patch, delete, deletecollection]
    resources:
      - group: ""
        resources:
          - pods
          - pods/binding
          - pods/ephemeralcontainers
          - pods/eviction
          - bindings
          - nodes
      - *namespaces
      - *rbac
      - *policies

  # Who created a workload, and which owner it has.
  - level: RequestResponse
    omitStages: [RequestReceived]
    verbs: [create]
    resources: &workloads
      - {group: "", resources: [replicationcontrollers]}
      - {group: apps, resources: [deployments, replicasets, statefulsets, daemonsets]}
      - {group: batch, resources: [jobs, cronjobs]}

  # Who changed one, and what the admission policies say about that.
  - level: Metadata
    omitStages: [RequestReceived]
    verbs: [update, patch]
    resources: *workloads

  - level: Metadata
    omitStages: [RequestReceived]
    resources:
      - {group: "", resources: [pods/exec, pods/attach, pods/portforward]}

  # Each API server renews its lease every ten seconds. That tells a quiet time from a missing file.
  - level: Metadata
    omitStages: [RequestReceived]
    users: ["system:apiserver"]
    verbs: [update]
    resources:
      - {group: coordination.k8s.io, resources: [leases]}

  # The scans. So a log that is copied right after one reaches up to it, and a time without a
  # change to RBAC can be told from a log that leaves RBAC out.
  - level: Metadata
    omitStages: [RequestReceived]
    verbs: [list]
    resources:
      - {group: node.k8s.io, resources: [runtimeclasses]}
      - {group: "", resources: [namespaces]}
      - {group: rbac.authorization.k8s.io, resources: [clusterrolebindings]}

  - level: None
