name: ruuvi
version: 1.0.0
kind: decoder
abi: 1
description: Reads a RuuviTag's data format 5, as bytes, as hex, or from a Ruuvi Gateway's JSON
