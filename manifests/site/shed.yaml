# A child of `orchard`, and so two links from `barn`. It shares the orchard's broker.
node: shed
data: ./state/shed
http: 127.0.0.1:8082
broker: mqtt://127.0.0.1:1884
uplink: {node: orchard}
# To manage it from the other gateways, run `isotherm key new` here and take the `#` off this:
# trust: [./operator.pub]
sensors:
  - id: crates
    tags: {zone: shed}
    mqtt: {topic: shed/crates, quantity: temperature}
queries:
  warm-fruit: SELECT * FROM temperature WHERE tag.zone = 'shed' AND value > 8 WINDOW 30 min
