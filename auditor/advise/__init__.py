"""What to do about a judgement: fixes, a drafted config, explain and what-if."""
