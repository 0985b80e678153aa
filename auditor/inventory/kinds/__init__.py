"""The kinds of object that a scan reads, one module each."""

from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Ref

# What a rule can find fault with. A bare Ref is a part of the config.
Target = Pod | Node | NodeTemplate | Ref
