"""What one would write without the gateway: decode and bin JSON into a deque. Prints its CPU seconds."""

import asyncio
import json
import sys
import time
from bisect import bisect
from collections import deque

import aiomqtt

EDGES = {"temperature": [18, 24], "humidity": [40, 60], "co2": [600, 1000], "illuminance": [100, 500]}
LABELS = ["low", "middle", "high"]


async def main(host: str, port: int, count: int) -> None:
    window: deque[list[str]] = deque(maxlen=count)
    async with aiomqtt.Client(host, port) as client:
        await client.subscribe("#", qos=1)
        print("subscribed", flush=True)
        start = time.process_time()
        async for message in client.messages:
            reading = json.loads(message.payload)
            labels = [f"{name}={LABELS[bisect(EDGES[name], value)]}" for name, value in reading.items()]
            window.append([f"device={message.topic}", *labels])
            if len(window) == count:
                break
        print(time.process_time() - start)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
