SELECT temperature, temperature - median(temperature) OVER (RADIUS 500 km) AS excess FROM sensors WINDOW 1 d
ALARM WHEN abs(excess) > 6 FOR 2 d UNTIL abs(excess) < 3
