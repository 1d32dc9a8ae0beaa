"""Takes a connector through its whole life with kafka-connect-py.

Arguments: the worker's URL, user:password, a topic that has records, and a file to write them to.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from kafka_connect import KafkaConnect
from requests import HTTPError

NAME = "driven"


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


def refused(call: Callable[[], object]) -> int:
    try:
        call()
    except HTTPError as error:
        return int(error.response.status_code)
    raise AssertionError("the call was not refused")


def main(url: str, auth: str, topic: str, out: Path) -> None:
    assert refused(KafkaConnect(url).list_connectors) == 401
    client = KafkaConnect(url, auth=auth)

    def wait_for(*states: str) -> None:
        def reached() -> bool:
            status = client.get_connector_status(NAME)
            return [s["state"] for s in [status["connector"], *status["tasks"]]] == list(states)

        wait_until(f"the states are {states}", reached)

    assert client.get_cluster_info()["version"].startswith("4.4.")
    sink = next(p["class"] for p in client.list_connector_plugins() if "FileStreamSink" in p["class"])
    config = {"name": NAME, "connector.class": sink, "topics": topic, "file": str(out)}
    assert client.validate_connector_config(sink, config)["error_count"] == 0
    assert client.validate_connector_config(sink, config | {"tasks.max": "many"})["error_count"] == 1

    assert client.create_connector({"name": NAME, "config": config})["type"] == "sink"
    assert refused(lambda: client.create_connector({"name": NAME, "config": config})) == 409
    wait_for("RUNNING", "RUNNING")
    wait_until("records arrive", lambda: out.exists() and out.stat().st_size > 0)
    wait_until("the topic is listed", lambda: client.list_connector_topics(NAME)[NAME]["topics"] == [topic])
    assert NAME in client.list_connectors(expand="status", state="running")

    config["tasks.max"] = "2"
    client.update_connector(NAME, config)
    assert client.get_connector_config(NAME) == client.get_connector(NAME)["config"] == config
    wait_for("RUNNING", "RUNNING", "RUNNING")
    assert len(client.list_connector_tasks(NAME)) == 2

    client.pause_all_connectors(pattern=NAME)
    wait_for("PAUSED", "PAUSED", "PAUSED")
    client.resume_connector(NAME)
    wait_for("RUNNING", "RUNNING", "RUNNING")
    assert client.restart_connector(NAME, include_tasks=True)["tasks"][1]["state"] == "RESTARTING"
    client.restart_connector_task(NAME, 1)
    wait_for("RUNNING", "RUNNING", "RUNNING")
    assert client.get_connector_task_status(NAME, 1)["id"] == 1

    client.stop_connector(NAME)
    wait_for("STOPPED")
    client.reset_connector_topics(NAME)
    client.delete_connector(NAME)
    assert refused(lambda: client.get_connector_status(NAME)) == 404


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[4]))
