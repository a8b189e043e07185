"""Moves the clock of a `signoff` process. Python runs this file at its start, as the folder is on PYTHONPATH."""

import os
import time

import time_machine

time_machine.travel(time.time() + float(os.environ["SIGNOFF_TEST_CLOCK_OFFSET"])).start()
