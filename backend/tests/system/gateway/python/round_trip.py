"""Writes and reads through a client that was made for Confluent's proxy, and prints what it read."""

import asyncio
import json
import sys
from typing import Any

from kafka_bridge_client import KafkaBridgeConsumer, KafkaBridgeProducer, Message


async def read(url: str, topic: str, count: int) -> list[dict[str, Any]]:
    """Reads that many records with a new instance, and commits them."""
    consumer = KafkaBridgeConsumer(
        topic,
        bootstrap_server=url,
        group_id="python",
        consumer_name="reader",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        proxy="confluent",
    )
    records = []
    async with consumer:
        async for record in consumer.get_records(max_bytes=1000):
            records.append(record)
            if len(records) == count:
                break
        await consumer.commit()
    return records


def main(url: str, topic: str) -> None:
    producer = KafkaBridgeProducer(url, timeout=60)
    producer.sends(topic, [Message(key="k", value=b"\x00\xff")], binary=True)
    first = asyncio.run(read(url, topic, 1))
    producer.send(topic, Message(key="k", value="é"))
    print(json.dumps([first, asyncio.run(read(url, topic, 1))]))


if __name__ == "__main__":
    main(*sys.argv[1:])
