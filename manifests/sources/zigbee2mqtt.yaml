# Every Zigbee2MQTT device that has a temperature, under its friendly name, which may hold a slash.
# These sensors report only on change, so their last values are held.
# Zigbee2MQTT sends its cached values again when it restarts, even those of a dead sensor. Set
# `advanced: {last_seen: ISO_8601}` there, so that they can be told from new ones.
node: zigbee2mqtt
sensors:
  - id: zigbee
    hold: {for: 70min, every: 30s}
    mqtt:
      topic: zigbee2mqtt/#
      except: [zigbee2mqtt/bridge/*, "*/availability", "*/get", "*/get/*", "*/set", "*/set/*"]
      id: "{1}"
      time: {from: /last_seen, optional: true}
      fields: {temperature: /temperature, humidity: /humidity}
