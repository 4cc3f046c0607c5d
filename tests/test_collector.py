import subprocess
import sys

# The finaliser stands for a second thread: it asks for the dictionary that is just being made.
PROGRAM = """
import gc, threading
from pagemill.processes.collector import collect_in_own_thread

class Shared:
    def __init__(self):
        self.field = []

class Garbage:
    def __del__(self):
        seen.append(shared.__dict__)
        collected.set()

shared, seen, collected = Shared(), [], threading.Event()
gc.collect()
collect_in_own_thread()
no_spare_dictionaries = [{} for _ in range(100)]
garbage = Garbage()
garbage.cycle = garbage
del garbage
gc.set_threshold(1)
own = shared.__dict__
more = [[] for _ in range(100)]
assert collected.wait(60), "cycles are no longer collected"
assert seen[0] is own, "two dictionaries"
"""


def test_a_collection_cannot_give_an_object_two_dictionaries():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
