"""What every public function does around its work: validation, error mapping and isolation."""

import signal
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from functools import wraps

from arena.api.library_output import suppress_library_output
from arena.api.validation import validate_call
from arena.system.errors import to_arena_error


def public_function[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Decorate a blocking function, which may then start an event loop of its own."""

    @wraps(function)
    def call_function(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        arguments = validate_call(function, args, kwargs)
        try:
            with _suspend_running_loop(), suppress_library_output():
                return function(*arguments.args, **arguments.kwargs)
        except BrokenPipeError:
            raise  # a callback printed to a closed stdout
        except (OSError, MemoryError) as error:
            if isinstance(error, OSError) and not error.strerror:
                raise  # not from the operating system
            raise to_arena_error(error) from error

    return call_function


@contextmanager
def _suspend_running_loop() -> Generator[None]:
    """Detach this thread's running event loop, such as a notebook's, so that another can run.

    The work stays on the caller's thread: KeyboardInterrupt reaches it even in a blocking step,
    and Ray's processes, which exit with the thread that started them, outlive the call.
    """
    # No loop runs unless asyncio has been imported, and reports do not need that import.
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or (loop := asyncio._get_running_loop()) is None:
        yield
        return
    with ExitStack() as restore:
        # These are asyncio's hooks for third-party event loops and tasks.
        if task := asyncio.current_task(loop):
            asyncio._leave_task(loop, task)
            restore.callback(asyncio._enter_task, loop, task)
        asyncio._set_running_loop(None)
        restore.callback(asyncio._set_running_loop, loop)
        restore.callback(asyncio.set_event_loop, loop)  # asyncio.run unsets it
        # A SIGINT handler that schedules a callback on the suspended loop would have no effect.
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and callable(handler := signal.getsignal(signal.SIGINT)):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            restore.callback(signal.signal, signal.SIGINT, handler)
        yield
