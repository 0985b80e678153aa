"""What would close a finding: planned as typed edits, and rendered last."""
