"""Measures how long a profiler stops a thread that keeps calling into a native image.

Usage: pause.py LIBRARY. Soon after a line of input, it keeps for two seconds every gap between 2 and 500 microseconds
from one call to the next. Longer gaps are preemptions, not samples.
"""

import ctypes
import sys
import time

image = ctypes.PyDLL(sys.argv[1])
thread = ctypes.c_void_p()
image.graal_create_isolate(None, None, ctypes.byref(thread))
call, clock = image.graal_get_isolate, time.perf_counter_ns
print("ready", flush=True)
input()
time.sleep(0.3)
gaps = []
start = last = clock()
while last < start + 2e9:
    call(thread)
    now = clock()
    if 2_000 < now - last < 500_000:
        gaps.append(now - last)
    last = now
gaps.sort()
print("pauses", len(gaps) // 2, gaps[len(gaps) // 2] / 1e3, gaps[len(gaps) * 99 // 100] / 1e3)
