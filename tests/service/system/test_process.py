"""The log."""

import logging

from gateway.service.system import process


def test_a_repeated_log_line_is_held_back_and_counted():
    limit = process.RateLimit()
    records = [
        logging.makeLogRecord({"msg": "again", "created": time}) for time in [0] * 100 + [process.PERIOD + 1]
    ]
    passed = [record.msg for record in records if limit.filter(record)]
    assert passed == ["again"] * 5 + ["again (95 like this were not logged)"]
