from tests.service.inside import clocks, inside

__all__ = ["clocks", "inside"]
