# A child of `barn`, with a broker of its own so that it keeps working while the link is down.
node: orchard
data: ./state/orchard
http: 127.0.0.1:8081
broker: {listen: 127.0.0.1:1884}
uplink: {node: barn, broker: "mqtt://127.0.0.1:1883"}
sensors:
  - id: trees
    tags: {zone: orchard}
    mqtt: {topic: orchard/+, id: "tree-{1}", fields: {temperature: /temperature}}
