# What the routes' tests share.
package taint_auditor.route_fixtures

target(name, more) := object.union(
	{
		"target": name, "kind": "", "resource": "", "exempt": false,
		"pinnedImages": false, "glob": false, "exists": false, "kubelets": false,
		"podSecurity": "", "connectNeedsCreate": false,
	},
	more,
)

# Each permission that is enough by itself, as in "create pods".
enough(ways) := {concat(" ", [verb, resource]) |
	some way in ways
	not way.only
	count(way.needs) == 1
	some verb in way.needs[0].verbs
	some resource in way.needs[0].resources
}

# The first verb of each need, for the ways that have several.
together(ways) := {[need.verbs[0] | some need in way.needs] |
	some way in ways
	count(way.needs) > 1
}
