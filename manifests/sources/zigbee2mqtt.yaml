# Every Zigbee2MQTT device that has a temperature, under its friendly name.
# These sensors report only on change, so their last values are held.
node: zigbee2mqtt
sensors:
  - id: zigbee
    hold: {for: 70min, every: 30s}
    mqtt:
      topic: zigbee2mqtt/+
      id: "{1}"
      fields: {temperature: /temperature, humidity: /humidity}
