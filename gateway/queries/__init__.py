"""A request's parameters and a snapshot in, a reply out."""

from gateway.queries.data import QueryData
from gateway.queries.engine import Engine, Query
from gateway.queries.warming import warm

__all__ = ["Engine", "Query", "QueryData", "warm"]
