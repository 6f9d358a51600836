"""`gateway import`."""

import time


def test_a_rule_for_a_sensor_that_the_file_lacks_is_not_called_misspelt(run, start_gateway, tmp_path):
    (past := tmp_path / "past.csv").write_text(
        f"time,flow\n{time.time() - 600:.0f},3\n{time.time() - 60:.0f},4\n"
    )
    socket = start_gateway(sensors=[{"match": "freezer.temperature", "alert_above": -12}]).socket
    result = run("import", past, "--socket", socket)
    assert "Added 2 readings" in result.stdout
    assert "matches no sensor" not in result.stderr
