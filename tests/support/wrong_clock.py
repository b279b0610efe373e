"""`python -m tests.support.wrong_clock SECONDS COMMAND…` runs the product with its clock that far ahead."""

import sys
import time

from viewer.cli.main import main
from viewer.follow.files import Stamp

ahead_ns, real_ns = int(sys.argv[1]) * 10**9, time.time_ns
time.time_ns = lambda: real_ns() + ahead_ns
time.time = lambda: time.time_ns() / 1e9
Stamp.of = lambda one: Stamp(one.st_ino, one.st_size, one.st_mtime_ns + ahead_ns, one.st_ctime_ns + ahead_ns)
sys.exit(main(sys.argv[2:]))
