# METADATA
# title: Act as another holder, or grant itself a role
package taint_auditor.routes.become

import data.taint_auditor.needs

ways contains {"needs": [impersonate("users")], "outcome": "act as"} if input.target == "user"

# The API server takes a group only beside a user or an account.
ways contains {"needs": [impersonate("groups"), someone], "outcome": "act as"} if {
	input.target == "group"

	some someone in [
		needs.in_cluster(needs.on_any(["impersonate"], ["users"])),
		needs.anywhere(needs.on_any(["impersonate"], ["serviceaccounts"])),
	]
}

ways contains {"needs": approve("kube-apiserver-client"), "outcome": "get a certificate as"} if {
	input.target in {"user", "account"}
}

# Kubernetes approves a kubelet's first request by itself, for whoever has `nodeclient`.
ways contains {"needs": all_of, "outcome": "get a certificate in"} if {
	input.target == "group"
	input.kubelets

	some all_of in [approve("kube-apiserver-client-kubelet"), [on_requests(["create"], "/nodeclient"), request]]
}

ways contains way if {
	input.target == "account"

	some way in [
		{"needs": [needs.on_target(["impersonate"], ["serviceaccounts"])], "outcome": "act as"},
		{"needs": [needs.on_target(["create"], ["serviceaccounts/token"])], "outcome": "get a token of"},
		# Kubernetes fills a token into a new Secret that names the account.
		{"needs": [needs.on_any(["create"], ["secrets"]), read_secrets], "outcome": "get a token of"},
		{"needs": [needs.on_any(["create"], ["pods"])], "outcome": "run as"},
		{"needs": [needs.on_any(needs.write, needs.with_templates)], "outcome": "run as"},
		{"needs": [needs.new_revision], "outcome": "run as"},
	]
}

ways contains {"needs": [needs.on_any(needs.write, [input.resource])], "outcome": "run as"} if {
	input.target == "account-workloads"
}

# Anyone may have stored a token there, and only reading the Secrets would show that none is.
ways contains {"needs": [needs.on_target(needs.read, ["secrets"])], "outcome": "read any stored token of"} if {
	input.target == "account-secrets"
}

# The first grant of constrained impersonation. What it may then do is up to the second.
ways contains {"needs": [constrained(input.kind, input.resource)]} if {
	input.target == "constrained"
	input.resource != "groups"
}

ways contains {"needs": [constrained(input.kind, "groups"), someone]} if {
	input.target == "constrained"
	input.resource == "groups"

	someone := object.remove(constrained(input.kind, "users"), ["onTarget"])
}

# A pod holds its account's token.
ways contains {"needs": way.needs, "outcome": "take the token of"} if {
	input.target == "account-pods"

	some way in array.concat(needs.into_pod, [{"needs": [needs.on_target(needs.change, ["pods"])]}])
}

# Without `bind` or `escalate`, nobody can grant more than they have.
ways contains {"needs": [may_bind, may_write], "outcome": "grant itself"} if {
	input.target == "binding"

	may_bind := scoped(needs.on_target(["bind"], [rbac(input.resource)]))
	may_write := scoped(needs.on_any(needs.write, [rbac(concat("", [lower(input.kind), "s"]))]))
}

# A role can also be made anew, for a binding that is left from before.
ways contains {"needs": [may_escalate, may_change], "outcome": "grant itself"} if {
	input.target == "role"

	may_escalate := scoped(needs.on_target(["escalate"], [rbac(input.resource)]))
	may_change := scoped(needs.on_target(needs.write, [rbac(input.resource)]))
}

impersonate(resource) := needs.in_cluster(needs.on_target(["impersonate"], [resource]))

constrained(mode, resource) := identity(mode, resource) if {
	resource == "serviceaccounts"
} else := needs.in_cluster(identity(mode, resource))

identity(mode, resource) := needs.on_target(
	[concat(":", ["impersonate", mode])],
	[concat(".", [resource, "authentication.k8s.io"])],
)

read_secrets := needs.on_any(needs.read, ["secrets"])

approve(signer) := [
	needs.in_cluster({
		"verbs": ["approve"],
		"resources": ["signers.certificates.k8s.io"],
		"names": [concat("/", ["kubernetes.io", signer]), "kubernetes.io/*"],
	}),
	on_requests(needs.change, "/approval"),
	request,
]

request := on_requests(["create"], "")

on_requests(verbs, part) := needs.in_cluster(needs.on_any(verbs, [resource])) if {
	resource := concat("", ["certificatesigningrequests.certificates.k8s.io", part])
}

rbac(resource) := concat(".", [resource, "rbac.authorization.k8s.io"])

scoped(need) := needs.in_cluster(need) if {
	startswith(input.kind, "Cluster")
} else := need
