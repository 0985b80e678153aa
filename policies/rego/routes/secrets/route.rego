# METADATA
# title: Read the Secrets of a namespace that the pool authorizes
package taint_auditor.routes.secrets

import data.taint_auditor.needs

ways contains {"needs": [needs.on_any(needs.read, ["secrets"])]} if input.target == "secrets"
