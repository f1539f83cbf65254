-- A heat wave: three or more neighbouring stations whose days average 29 °C or more,
-- each with two such days, much like a neighbour's, among the last four.
DETECT PHENOMENA IN temperature
WHERE value >= 29
WINDOW 4 d
STRENGTH 2
MIN SENSORS 3
RADIUS 450 km
SIMILARITY distance(epsilon = 1.5)
