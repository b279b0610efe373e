"""The indexer's process. It takes requests on standard input, reports on standard output, and ends with the server."""

import logging
import os
import pickle
import signal
import sqlite3
import sys
import threading
import time
from contextlib import suppress
from typing import BinaryIO

from viewer.errors import InputError
from viewer.indexer.messages import EXIT_DAMAGED, Reply, Request
from viewer.indexer.pool import collect_garbage_rarely
from viewer.indexer.service import IndexerService
from viewer.store.connections import is_damage

# A batch that runs longer than this after the server has gone is abandoned: its transaction never commits.
STOP_WAIT_S = 0.3

log = logging.getLogger(__name__)
_output_lock = threading.Lock()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.basicConfig(format="session-viewer: %(message)s", level=logging.WARNING)
    collect_garbage_rarely()
    status = 0
    with suppress(EOFError):
        options, inodes, rules = pickle.load(sys.stdin.buffer)
        service = IndexerService(options, inodes, rules, _send)
        threading.Thread(target=_take_requests, args=[service, sys.stdin.buffer], daemon=True).start()
        try:
            service.run()
        except Exception as error:
            status = EXIT_DAMAGED if is_damage(error) else 1
            if status != EXIT_DAMAGED:
                log.exception("The indexer failed")
    # A normal exit would wait for the thread that is reading standard input.
    os._exit(status)


def _take_requests(service: IndexerService, requests: BinaryIO) -> None:
    try:
        while True:
            request: Request = pickle.load(requests)
            if request.number is None:
                getattr(service, request.method)(**request.arguments)
            else:
                threading.Thread(target=_answer, args=[service, request], daemon=True).start()
    finally:
        service.stop()
        time.sleep(STOP_WAIT_S)
        os._exit(0)


def _answer(service: IndexerService, request: Request) -> None:
    error = None
    try:
        getattr(service, request.method)(**request.arguments)
    except InputError as refusal:
        error = refusal
    except Exception as failure:
        log.error("The request to %s failed", request.method, exc_info=not isinstance(failure, sqlite3.Error))
        error = InputError(f"The viewer failed ({failure}).")
    _send(Reply(request.number or 0, error))


def _send(message: object) -> None:
    data = pickle.dumps(message)
    # A broken pipe means that the server has gone, which `_take_requests` deals with.
    with _output_lock, suppress(BrokenPipeError):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
