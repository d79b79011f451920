"""Running a batch on a Dask cluster."""

import importlib
import operator
import pickle
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any

from varseg._cli.messages import one_line, say
from varseg._cli.workers import Answer, Task

_LEAST_IN_FLIGHT = 64  # Also the backlog that makes an adaptive cluster grow.


def on_cluster(
    work: Callable[[Task], Answer], tasks: Iterable[Task], address: str
) -> Generator[tuple[Task, Answer | ChildProcessError]]:
    """Answers as they finish. Dask reruns the tasks of a worker that dies."""
    try:
        distributed: Any = importlib.import_module("distributed")
    except ImportError:
        raise ValueError('--scheduler needs Dask: pip install "varseg[dask]"') from None

    with distributed.Client(address, set_as_default=False) as client:
        if not client.nthreads():
            say(f"{address} has no workers yet. Waiting for them.")
        # The priors travel once. Unlike scattered data, a task's result outlives its worker.
        shared = client.submit(pickle.loads, pickle.dumps(work))
        waiting = iter(tasks)
        running: dict[Any, Task] = {}
        finished = distributed.as_completed(loop=client.loop)

        def top_up() -> None:
            limit = max(_LEAST_IN_FLIGHT, 4 * sum(client.nthreads().values()))
            if batch := list(islice(waiting, max(limit - len(running), 0))):
                futures = client.map(operator.call, [shared] * len(batch), batch, pure=False)
                running.update(zip(futures, batch, strict=True))
                finished.update(futures)

        top_up()
        for futures in finished.batches():
            for future in futures:
                try:
                    answer = future.result()
                except distributed.KilledWorker:
                    answer = ChildProcessError("Every worker that tried it died.")
                except CancelledError:
                    raise OSError(f"Lost {address}. Run the same command to carry on.") from None
                except Exception as error:
                    raise OSError(
                        f"The workers need this version of varseg ({one_line(error)})."
                    ) from None
                yield running.pop(future), answer
            top_up()
