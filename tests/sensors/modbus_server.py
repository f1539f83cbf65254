"""Two Modbus devices from pymodbus, on a loopback port or a pseudo-terminal.

Run it with `tcp` or `rtu`. It prints where to find them, and then a line for each request.
Any other unit stays silent.
"""

import asyncio
import os
import socket
import sys
import tty

from pymodbus.pdu import ModbusPDU
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice


def device(unit: int, temperature: int) -> SimDevice:
    coils = [SimData(0, values=[False, True], datatype=DataType.BITS)]
    discrete = [SimData(0, values=[True, False], datatype=DataType.BITS)]
    holding = [
        SimData(52, values=230.1, datatype=DataType.FLOAT32),
        SimData(54, values=5_000_000_001, datatype=DataType.UINT64),
    ]
    inputs = [SimData(1, values=[temperature, 655, 0x7FFF], datatype=DataType.INT16)]
    return SimDevice(unit, simdata=(coils, discrete, holding, inputs))


def trace(is_answer: bool, pdu: ModbusPDU) -> ModbusPDU:
    if not is_answer:
        print(f"unit {pdu.dev_id} function {pdu.function_code} at {pdu.address} for {pdu.count}")
    return pdu


def null_modem() -> tuple[str, str]:
    """Two pseudo-terminals, each of which reads what is written to the other."""
    (left, left_end), (right, right_end) = os.openpty(), os.openpty()
    tty.setraw(left_end)
    tty.setraw(right_end)
    loop = asyncio.get_running_loop()
    loop.add_reader(left, lambda: os.write(right, os.read(left, 4096)))
    loop.add_reader(right, lambda: os.write(left, os.read(right, 4096)))
    return os.ttyname(left_end), os.ttyname(right_end)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


async def main() -> None:
    devices = [device(1, -123), device(2, 215)]
    server: ModbusTcpServer | ModbusSerialServer
    if sys.argv[1] == "tcp":
        address = ("127.0.0.1", int(sys.argv[2]) if sys.argv[2:] else free_port())
        place = f"{address[0]}:{address[1]}"
        server = ModbusTcpServer(
            devices, address=address, ignore_missing_devices=True, trace_pdu=trace
        )
    else:
        port, place = null_modem()
        server = ModbusSerialServer(
            devices, port=port, baudrate=9600, ignore_missing_devices=True, trace_pdu=trace
        )
    await server.serve_forever(background=True)
    print(place)
    await asyncio.Event().wait()


asyncio.run(main())
