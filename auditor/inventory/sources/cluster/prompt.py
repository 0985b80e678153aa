"""Lets a credential plugin have the terminal to itself."""

from collections.abc import Callable
from contextvars import ContextVar

# Whoever draws on the terminal sets this to a function that erases the drawing, and stops.
clear_terminal: ContextVar[Callable[[], None]] = ContextVar("clear_terminal", default=lambda: None)
