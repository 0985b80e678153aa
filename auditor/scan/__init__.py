"""The judge, and the report that is made from its judgement. Nothing here prints."""
