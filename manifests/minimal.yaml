# The smallest useful gateway: a bare Raspberry Pi watches its own processor.
node: pi
sensors:
  - id: cpu
    driver: cpu-thermal
    every: 5s
queries:
  hot: SELECT * FROM cpu_temperature WHERE value > 70 WINDOW 30 s
