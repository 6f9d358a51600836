"""A request's parameters and a snapshot in, a reply out."""

from gateway.queries.data import QueryData
from gateway.queries.engine import Engine, Query, warm

__all__ = ["Engine", "Query", "QueryData", "warm"]
