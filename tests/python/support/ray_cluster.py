"""A Ray cluster of two nodes that keeps to loopback, with its driver in a child process.

Ray brings threads, signal handlers and a process group, which the other tests must not meet.
"""

import contextlib
import itertools
import multiprocessing
import os
import random
import signal
import socket
import sys
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor, wait
from pathlib import Path
from unittest import mock

from waiting import PATIENCE

NODES = ("head", "other")

ENVIRONMENT = {
    # Otherwise Ray finds the node's address by way of a public resolver, and listens everywhere.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    "RAY_enable_metrics_collection": "0",
    "RAY_SERVE_ENABLE_HA_PROXY": "0",
    "__RAY_WORKER_PROCESS_SETUP_HOOK_ENV_VAR": "ray_cluster.prepare_worker",
    # To be cheap, and to bear a busy machine.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_worker_niceness": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_local_fs_capacity_threshold": "1",
    "RAY_health_check_failure_threshold": "1000",
    "RAY_worker_register_timeout_seconds": str(PATIENCE),
    "RAY_agent_register_timeout_ms": str(1000 * PATIENCE),
    "RAY_raylet_start_wait_time_s": str(PATIENCE),
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": str(PATIENCE),
    "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": str(PATIENCE),
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "PYTHONDONTWRITEBYTECODE": "",
    "OPENBLAS_NUM_THREADS": "1",
    "HEFT_TUNE_BUDGET": "0.5",
}


@contextlib.contextmanager
def running():
    """Gives call(function, *arguments), which calls a module's function in the driver."""
    # Not under pytest's folder, since the paths of Ray's sockets must be short.
    with (
        tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as driver,
    ):
        process = driver.submit(os.getpid).result()

        def call(function, *arguments):
            result = driver.submit(function, *arguments)
            if not wait([result], PATIENCE).done:
                os.kill(process, signal.SIGKILL)  # Ray's processes follow it
            return result.result()

        call(_start, folder)
        yield call
        call(_stop)


def home():
    return Path(os.environ["HEFT_TEST_CLUSTER"])


def unused_port():
    """Below the range from which the system gives ports out, so that it stays unused."""
    for port in random.SystemRandom().sample(range(20000, 32000), 100):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def store_of(node):
    return home() / f"{node}.db"


def _end_with_parent():
    multiprocessing.parent_process().join()
    os._exit(1)


def _start(folder):
    global _cluster
    sys.dont_write_bytecode = False  # or each process compiles Ray anew
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        del os.environ[name]
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    os.environ.update(ENVIRONMENT, PYTHONPATH=paths, no_proxy="*")
    os.environ.update(HEFT_TEST_CLUSTER=folder, RAY_TMPDIR=folder, HOME=folder)

    import ray
    from ray._private import services
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    _cluster = Cluster()
    with (
        # With the dashboard and usage reporting off, Ray still starts the dashboard's process,
        # which asks the clouds' metadata services where it is.
        mock.patch.object(Node, "start_api_server"),
        mock.patch.object(services, "start_ray_process", _no_agent(services.start_ray_process)),
    ):
        for node in NODES:
            _add_node(node)
    os.environ.update(HEFT_CACHE="none", RAY_ADDRESS=_cluster.address)
    _cluster.wait_for_nodes(PATIENCE)
    ray.init(log_to_driver=False)


def _no_agent(start_process):
    """Stands in for a node's dashboard agent, which exports metrics, and kills the node if it takes
    15 seconds to say what its ports are."""
    from ray import _raylet

    def start(command, *arguments, **keywords):
        flags = dict(word.split("=", 1) for word in command if "=" in word)
        if "--dashboard_agent_command" in flags:
            # Like the agent, this ends when the node closes its standard input.
            command = [*command, "--dashboard_agent_command=sh -c 'exec cat'"]
            for name in ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN"):
                port_name = getattr(_raylet, f"{name}_PORT_NAME")
                _raylet.persist_port(flags["--session_dir"], flags["--node_id"], port_name, -1)
        return start_process(command, *arguments, **keywords)

    return start


def _add_node(name):
    os.environ.update(HEFT_CACHE=str(store_of(name)), HEFT_TEST_NODE=name)
    _cluster.add_node(
        wait=False,
        node_ip_address="127.0.0.1",
        num_cpus=2,
        resources={name: 2, "TPU": 0},  # a TPU would be looked up in a metadata service
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        runtime_env_agent_port=unused_port(),  # or the node waits only 15 seconds for it
    )


def _stop():
    import ray

    ray.shutdown()
    _cluster.shutdown()


def listeners():
    """The addresses on which the driver and its descendants listen."""
    import ray  # noqa: F401  (it brings psutil)

    # isort: split
    import psutil

    found = set()
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            found |= {each.laddr.ip for each in process.net_connections() if not each.raddr}
    return {address.removeprefix("::ffff:") for address in found}


# ---- What the workers do, and when they die ----


def doom(method):
    """The next worker to tune, or to come to its third run, kills itself."""
    (home() / f"doom-{method}").touch()


def take_events():
    """Since the last call: ("tune" or "run" or "died in ...", node, process)."""
    path = home() / "events"
    lines = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return [tuple(line.split(",")) for line in lines]


def _note(event):
    with (home() / "events").open("a") as events:
        events.write(f"{event},{os.environ['HEFT_TEST_NODE']},{os.getpid()}\n")


def _die_if_doomed(method):
    with contextlib.suppress(FileNotFoundError):
        (home() / f"doom-{method}").unlink()
        _note(f"died in {method}")
        os.kill(os.getpid(), signal.SIGKILL)


def _watch(method, first_fatal_call):
    import heft

    real = getattr(heft.InferenceSession, method)
    calls = itertools.count(1)

    def watched(*arguments):
        if next(calls) >= first_fatal_call:
            _die_if_doomed(method)
        _note(method)
        return real(*arguments)

    setattr(heft.InferenceSession, method, watched)


def prepare_worker():
    from ray._common import tls_utils

    # Serve's replicas listen on every interface, and have no setting for that.
    add_port = tls_utils.add_port_to_grpc_server
    tls_utils.add_port_to_grpc_server = lambda server, address: add_port(
        server, address.replace("[::]", "127.0.0.1")
    )
    _watch("tune", first_fatal_call=1)
    _watch("run", first_fatal_call=3)
