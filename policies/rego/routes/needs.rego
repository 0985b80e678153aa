# METADATA
# description: >-
#   What the routes share. A route gets one target, and answers with the `ways` in which it gives
#   that route. A way has `needs`, all of which one subject must meet, the rarest first. A need is
#   met by any of its verbs on any of its resources.
package taint_auditor.needs

change := ["patch", "update"]

write := ["create", "patch", "update"]

# A WebSocket starts as a GET. Before Kubernetes 1.35, the API server asked for no more than that.
connect := ["create"] if {
	input.connectNeedsCreate
} else := ["create", "get"]

# The replies to the last two hold the objects, even in a dry run.
read := ["get", "list", "watch", "patch", "deletecollection"]

# What a subject can do to a pod that gives it a shell there.
into_pod := [
	{"needs": [on_target(connect, ["pods/exec", "pods/attach"])]},
	{"needs": [on_target(change, ["pods/ephemeralcontainers"])]},
]

# By kind, the resources whose objects are pods or make them.
workloads := {
	"Pod": "pods",
	"Deployment": "deployments.apps",
	"DaemonSet": "daemonsets.apps",
	"StatefulSet": "statefulsets.apps",
	"ReplicaSet": "replicasets.apps",
	"ReplicationController": "replicationcontrollers",
	"Job": "jobs.batch",
	"CronJob": "cronjobs.batch",
}

with_templates := [
	"deployments.apps", "daemonsets.apps", "statefulsets.apps", "replicasets.apps",
	"replicationcontrollers", "jobs.batch", "cronjobs.batch",
]

# A StatefulSet makes its pods from a stored revision, which can be replaced but not changed.
new_revision := on_any(["create"], ["controllerrevisions.apps"])

# A rule with resourceNames counts if it lists one of the target's names.
on_target(verbs, resources) := {"verbs": verbs, "resources": resources, "onTarget": true}

# A rule counts whatever its resourceNames.
on_any(verbs, resources) := {"verbs": verbs, "resources": resources}

# Only a ClusterRoleBinding can meet it.
in_cluster(need) := object.union(need, {"scope": "cluster"})

# It may be met in any namespace, and not only in the target's.
anywhere(need) := object.union(need, {"scope": "anywhere"})
