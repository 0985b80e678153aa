"""Turning verdicts into findings: grouped, exempted and given a fix."""
