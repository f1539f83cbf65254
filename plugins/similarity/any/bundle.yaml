name: any
version: 1.0.0
kind: similarity
abi: 1
description: All readings are similar, so neighbours that pass WHERE belong together
