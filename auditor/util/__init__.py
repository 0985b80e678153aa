"""Text, time, errors and files. Nothing here knows of Kubernetes."""
