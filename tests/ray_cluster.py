"""A real Ray on loopback, which lasts until its standard input closes. It prints its address.

Left alone, Ray reaches outside in four ways:
- it finds its own IP by a UDP connect to a public DNS server, unless clusters are disabled;
- its API server asks three clouds' metadata services, even with statistics and dashboard off;
- that server reports usage, or else that reporting is disabled;
- on a machine with TPUs it asks Google's metadata service about them.
So clusters are disabled, which also binds every port to loopback; the API server is never started;
and the node declares that it has no TPU.
"""

import os
import sys

os.environ |= {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
}

if __name__ == "__main__":
    import ray
    from ray._private.node import Node

    assert ray.util.get_node_ip_address() == "127.0.0.1"
    for service in ("start_api_server", "start_monitor", "start_log_monitor"):
        assert callable(getattr(Node, service))
        setattr(Node, service, lambda *_, **__: None)
    context = ray.init(
        address="local",
        num_cpus=2,
        num_gpus=0,
        resources={"TPU": 0},
        object_store_memory=80 << 20,
        include_dashboard=False,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
        _temp_dir=sys.argv[1],
    )
    print(context.address_info["gcs_address"], flush=True)
    sys.stdin.read()
    ray.shutdown()
