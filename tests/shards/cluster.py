"""Runs a Ray cluster of two nodes on loopback, and prints its address.

A line on standard input kills the second node, and its end stops the cluster.

`ray start` is not used: even with the dashboard and usage reports off, the process that serves
them asks cloud metadata servers who it is, and reports that reports are off. It is left out here.
"""

import os
import sys
from unittest import mock

ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps Ray to loopback.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "disabled",
    "RAY_enable_metrics_collection": "0",
    "RAY_memory_monitor_refresh_ms": "0",
}


def main(folder, store_mb=80):
    os.environ.update(ENVIRONMENT, RAY_TMPDIR=folder)
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1"}
    node |= {"object_store_memory": int(store_mb) << 20, "include_log_monitor": False}
    cluster = Cluster(enable_token_auth=False)
    try:
        with mock.patch.object(Node, "start_api_server"):
            cluster.add_node(include_dashboard=False, no_monitor=True, **node)
            second = cluster.add_node(**node)
        print("address", cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
            print("removed", flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
