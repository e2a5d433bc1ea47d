"""A Ray head with no CPUs and a worker with one, on 127.0.0.1. It prints the head's address.

Each line of input kills the worker and starts another. The input's end stops both nodes.
"""

import sys

from ray._private import services
from ray.cluster_utils import Cluster

NODE = {"node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}

if __name__ == "__main__":
    # With the dashboard and usage statistics off, Ray still starts this server, which asks cloud
    # metadata addresses where it is, and tells Ray's makers that statistics are off.
    services.start_api_server = lambda *_, **__: (None, None)
    quiet = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
    cluster = Cluster(initialize_head=True, head_node_args=NODE | quiet | {"num_cpus": 0})
    try:
        worker = cluster.add_node(num_cpus=1, **NODE)
        print(cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(worker, allow_graceful=False)
            worker = cluster.add_node(num_cpus=1, **NODE)
            print("replaced", flush=True)
    finally:
        cluster.shutdown()
