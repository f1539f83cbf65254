# The root of a site of three gateways. It needs no list of its children: they come to its broker.
# To let in other machines, listen on 0.0.0.0:1883 and add `users`.
node: barn
data: ./state/barn
broker: {listen: 127.0.0.1:1883}
sensors:
  - id: mast
    at: {x: 0, y: 0, z: 10}
    mqtt: {topic: weather/mast, fields: {wind: /wind}}
queries:
  still-frost: >
    SELECT * FROM temperature t, wind w
    WHERE t.value < 2 AND w.value < 1 WINDOW 10 min
