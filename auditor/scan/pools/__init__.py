"""Each pool's picture and verdict. Both only arrange what the rules have said."""
