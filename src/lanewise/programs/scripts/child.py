"""The process that hosts a script. Its one argument is a file descriptor that holds the Plan."""

from __future__ import annotations

import io
import os
import pickle
import signal
import sys
import threading

from lanewise.programs.child import made_private
from lanewise.programs.messages import GaveUp, Message, send
from lanewise.programs.scripts import failures
from lanewise.programs.scripts.run import Plan
from lanewise.programs.supervisor import CHANNEL_VARIABLE


def main(plan_fd: int) -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # the supervisor tells of Ctrl-C
    channel, lock = made_private(int(os.environ.pop(CHANNEL_VARIABLE))), threading.RLock()
    with os.fdopen(plan_fd, "rb") as file:
        plan: Plan = pickle.load(file)
    if isinstance(sys.stdout, io.TextIOWrapper):  # or a script that is stopped would lose output
        sys.stdout.reconfigure(line_buffering=True)

    def tell(message: Message) -> None:
        with lock:
            send(channel, message)

    try:
        if plan.device.kind == "sim":
            from lanewise.programs.scripts.simulation import Simulation

            Simulation(plan.device.chip, plan.settings, tell).begin()
        else:
            from lanewise.programs.scripts.measurement import Measurement

            Measurement(plan.settings, tell).begin()
        plan.script.run()
    except (Exception, KeyboardInterrupt) as error:
        if lack := failures.our_lack(error):
            tell(GaveUp(lack))
        else:
            sys.stderr.write(failures.users_traceback(error))
            if refusal := failures.compile_error(error):
                tell(GaveUp(refusal))
        sys.exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
