"""The CEL mirror: the rendered admission policies, run as an API server would run them.

It works from objects as they were read, and shares no matching code with the rest of a scan.
"""
