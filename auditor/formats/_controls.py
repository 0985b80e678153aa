"""The controls that rules cite in their METADATA. The mapping is this project's own."""

CONTROLS = {
    "pod-placement": "Kubernetes security checklist: Pod placement",
    "sp800-190-4.3.4": "NIST SP 800-190 §4.3.4",
    "pci-2.2.3": "PCI DSS v4 2.2.3",
    "sc-7-21": "NIST SP 800-53 SC-7(21)",
    "sc-2": "NIST SP 800-53 SC-2",
    "cm-6": "NIST SP 800-53 CM-6",
    "ca-7": "NIST SP 800-53 CA-7",
}
