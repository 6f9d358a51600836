"""From a sensor's message, through a real daemon, to a real Home Assistant and to a web hook."""

from tests.harness import wait_until
from tests.service.notify.receiver import TOKEN, Receiver

VERDICT = "sensor.gateway_verdict"
LATEST, EVENTS = "sensor.gateway_latest_alert", "event.gateway_alerts_change"


def report_leak(broker, device, *, wet):
    broker.publish([(f"zigbee2mqtt/{device}", {"water_leak": wet})])


def test_home_assistant_shows_an_alert_and_clears_it(start_home_assistant, make_gateway):
    home = start_home_assistant()
    gateway = make_gateway(home.broker.port, publish={"enabled": True, "home_assistant": True}).start()
    home.wait_for("binary_sensor.gateway_alerts", "off")

    nothing_yet = "No sensor has been heard yet, so nothing is monitored."
    home.wait_for(LATEST, nothing_yet)
    home.wait_until(lambda: home.wait_for(VERDICT, "unsure")["sentence"] == nothing_yet)

    report_leak(home.broker, "cellar", wet=True)
    [shown] = home.wait_for("binary_sensor.gateway_alerts", "on")["alerts"]
    [alert] = gateway.call("alerts")["alerts"]
    assert shown["sentence"] == alert["sentence"] == home.wait_for(VERDICT, "trouble")["sentence"]
    assert home.wait_for(LATEST, alert["sentence"])["origin"] == "dss-gateway"

    report_leak(home.broker, "cellar", wet=False)
    home.wait_for("binary_sensor.gateway_alerts", "off")
    home.wait_for(VERDICT, "well")
    home.wait_for(LATEST, "All is well.")
    home.wait_until(lambda: home.states[EVENTS]["attributes"]["event_type"] == "cleared")
    [over] = gateway.call("alerts")["alerts"]
    assert home.states[EVENTS]["attributes"]["alerts"][0]["sentence"] == over["sentence"] != alert["sentence"]

    # Statestream has published the gateway's own entities meanwhile, and the gateway hears every topic.
    home.set_state("binary_sensor.gate", "on")
    gateway.wait_for(lambda status: status["sensors"] > 1)
    assert not [each["name"] for each in gateway.call("sensors")["sensors"] if "gateway" in each["name"]]


def test_a_notification_arrives_once_across_a_kill(broker, start_gateway):
    with Receiver() as receiver:
        gateway = start_gateway(alerts={"notify": [receiver.url]})
        report_leak(broker, "porch", wet=True)
        wait_until(lambda: receiver.taken)
        gateway.kill()
        gateway.start()
        report_leak(broker, "shed", wet=True)
        wait_until(lambda: "shed" in " ".join(receiver.messages).lower())
        sentences = [alert["sentence"] for alert in reversed(gateway.call("alerts")["alerts"])]
        assert receiver.messages == sentences
    assert TOKEN not in gateway.log + str(gateway.call("status"))
    assert not any(TOKEN.encode() in file.read_bytes() for file in gateway.state.iterdir())
