"""Serve a model over HTTP with Ray Serve, on a cluster that is running, until Ctrl-C.

A request is a JSON object from input names to nested lists, and the reply has the outputs likewise.
"""

import argparse
import contextlib
import json
import signal
from pathlib import Path

import ray
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse

import heft
from heft.ray import SharedModel


class Replica:
    def __init__(self, model: SharedModel) -> None:
        self.session = model.open()
        self.names = [port.name for port in self.session.get_outputs()]

    async def __call__(self, request: Request) -> JSONResponse:
        try:
            outputs = await self.session.run_async(None, await request.json())
        except (heft.Error, TypeError, ValueError) as error:
            return JSONResponse({"error": str(error)}, status_code=400)
        pairs = zip(self.names, outputs, strict=True)
        return JSONResponse({name: output.tolist() for name, output in pairs})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--sample", type=Path, help="a typical request, to tune on")
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--cpus", type=float, default=1, help="for each replica")
    parser.add_argument("--gpus", type=float, default=0, help="for each replica")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()
    sample = json.loads(arguments.sample.read_bytes()) if arguments.sample else None

    ray.init(address="auto")
    model = SharedModel(arguments.model, sample)
    deployment = serve.deployment(
        Replica,
        num_replicas=arguments.replicas,
        ray_actor_options={"num_cpus": arguments.cpus, "num_gpus": arguments.gpus},
    )
    address = {"host": arguments.host, "port": arguments.port}
    serve.start(proxy_location="HeadOnly", http_options=address)
    # The model lasts no longer than this process, so neither may the application.
    try:
        with contextlib.suppress(KeyboardInterrupt):
            serve.run(deployment.bind(model), name="heft")
            print(f"Serving at http://{arguments.host}:{arguments.port}", flush=True)
            signal.pause()
    finally:
        serve.delete("heft")


if __name__ == "__main__":
    main()
