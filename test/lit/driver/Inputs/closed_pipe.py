"""Runs a command whose standard output has no reader, and prints its status and its message."""

import os
import subprocess
import sys

reader, writer = os.pipe()
os.close(reader)
done = subprocess.run(sys.argv[1:], stdout=writer, stderr=subprocess.PIPE, text=True, check=False)
print(done.returncode, done.stderr)
