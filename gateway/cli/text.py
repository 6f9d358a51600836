from gateway.text import printable

__all__ = ["printable"]
