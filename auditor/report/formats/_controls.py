"""The controls that rules cite in their METADATA. The mapping is this project's own.

CA-7 is not among them, although stored reports may cite it: one scan is no continuous monitoring.
"""

CONTROLS = {
    "pod-placement": "Kubernetes security checklist: Pod placement",
    "sp800-190-4.3.4": "NIST SP 800-190 §4.3.4",
    "pci-2.2.3": "PCI DSS v4 2.2.3",
    "sc-7-21": "NIST SP 800-53 SC-7(21)",
    "sc-2": "NIST SP 800-53 SC-2",
    "cm-6": "NIST SP 800-53 CM-6",
    "soc2-cc6.1": "SOC 2 CC6.1",
    "soc2-cc6.3": "SOC 2 CC6.3",
}
