// Prints what Zigbee2MQTT publishes about each device that it supports, a line a device:
// its entry in bridge/devices and its Home Assistant discovery. Zigbee2MQTT's own code writes both.
// Usage: node zigbee2mqtt.js <folder in which `npm install zigbee2mqtt` was run>
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const load = (name) => require(path.resolve(process.argv[2], "node_modules", name));
const data = fs.mkdtempSync(path.join(os.tmpdir(), "z2m-"));
process.env.ZIGBEE2MQTT_DATA = data;
fs.writeFileSync(path.join(data, "configuration.yaml"), "homeassistant: {enabled: true}\navailability: {enabled: true}\n");
const logger = load("zigbee2mqtt/dist/util/logger").default;
logger.debug = logger.info = logger.warning = logger.error = () => {};
const {prepareDefinition} = load("zigbee-herdsman-converters");
const definitions = load("zigbee-herdsman-converters/dist/devices/index").default;
const {HomeAssistant} = load("zigbee2mqtt/dist/extension/homeassistant");

function deviceOf(definition, number) {
    const ieeeAddr = `0x${number.toString(16).padStart(16, "0")}`;
    const {exposes} = definition;
    const listed = typeof exposes === "function" ? exposes({isDummyDevice: true}, {}) : exposes;
    const name = `unit ${number}`;
    return {
        ID: ieeeAddr, ieeeAddr, name, definition,
        options: {ID: ieeeAddr, friendly_name: name},
        zh: {endpoints: [], interviewState: "SUCCESSFUL", type: "Router"},
        interviewed: true, isDevice: () => true, isGroup: () => false, exposes: () => listed, endpoint: () => undefined,
    };
}

async function main() {
    let discovery;
    const mqtt = {publish: async (topic, payload) => discovery.push([`homeassistant/${topic}`, payload])};
    const extension = new HomeAssistant({}, mqtt);
    extension.discoveryOrigin = {name: "Zigbee2MQTT"};
    for (const [number, raw] of definitions.entries()) {
        const device = deviceOf(prepareDefinition(raw), number);
        discovery = [];
        await extension.discover(device);
        const {model, vendor, description, options} = device.definition;
        const definition = {model, vendor, description, options, exposes: device.exposes()};
        const entry = {friendly_name: device.name, ieee_address: device.ieeeAddr, definition};
        console.log(JSON.stringify({entry, discovery}));
    }
}

main().finally(() => fs.rmSync(data, {recursive: true}));
