"""The script that holds llama.cpp. It reads requests and writes responses, one JSON line each."""

from http.client import HTTPConnection
import json
import os
import secrets
import signal
import sys

import xllamacpp  # type: ignore[import-untyped]


def serve(path: str, context_size: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the study's to handle.
    # Responses get a private copy of stdout, so that nothing llama.cpp prints can garble them.
    responses = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    settings = xllamacpp.CommonParams()
    settings.model.path = path
    settings.n_ctx = context_size
    settings.cache_ram_mib = 0
    settings.warmup = False
    settings.fit_params = False  # a trial load, to size a context that we have chosen already
    settings.verbosity = 1  # errors only
    if hasattr(os, "sched_getaffinity"):  # llama.cpp counts cores that we may not use
        n_threads = min(len(os.sched_getaffinity(0)), 8)
        settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = n_threads
    # The server insists on opening a loopback port. A key that nobody else knows keeps it shut.
    key = secrets.token_hex()
    settings.api_keys = [key]
    settings.ui = False
    server = xllamacpp.Server(settings)

    connection = HTTPConnection(server.listening_address.removeprefix("http://"))
    connection.request("GET", "/v1/models", headers={"Authorization": f"Bearer {key}"})
    metadata = json.load(connection.getresponse())["data"][0]["meta"]
    connection.close()
    print(json.dumps(metadata), file=responses, flush=True)

    for request in map(json.loads, sys.stdin):
        is_chat = "messages" in request
        handle = server.handle_chat_completions if is_chat else server.handle_completions
        try:
            response = handle(request)
        except RuntimeError as error:
            response = {"error": {"message": str(error)}}
        print(json.dumps(response), file=responses, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
