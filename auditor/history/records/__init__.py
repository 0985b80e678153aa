"""What a scan leaves behind, so that a period can be judged long after its reports are gone."""
