import json

from kafka import KafkaProducer

from kafka_services.deployment import Deployment
from services.harness import SITE, eventually, minutes_ago
from spanwatch_services.runtime.messages import Readings, decode


def test_an_aborted_transaction_is_not_read_and_is_not_lag(broker, tmp_path):
    with Deployment(tmp_path, broker, {"b": SITE}, partitions=1) as system:
        gateway = system.run("gateway").wait_until_healthy()
        producer = KafkaProducer(bootstrap_servers=broker.address, transactional_id="shm")
        producer.init_transactions()
        for values, end in [
            ([500, 501], producer.abort_transaction),
            ([1, 2], producer.commit_transaction),
            ([502, 503], producer.abort_transaction),
            ([3], producer.commit_transaction),
            ([504, 505], producer.abort_transaction),
        ]:
            producer.begin_transaction()
            for value in values:
                time = minutes_ago(20 - value % 10).isoformat()
                message = json.dumps({"time": time, "values": {"joint": value}})
                producer.send(f"{system.prefix}.sensors", message.encode(), b"b")
            producer.flush()
            end()
        producer.close()

        def joints():
            logged = [
                each for each in map(decode, system.read("log")) if isinstance(each, Readings)
            ]
            return [value for each in logged for value in each.frame()["joint"]]

        eventually(lambda: 3 in joints())
        eventually(lambda: [*gateway.metric("spanwatch_consumer_lag_messages").values()] == [0, 0])
        assert joints() == [1, 2, 3]
