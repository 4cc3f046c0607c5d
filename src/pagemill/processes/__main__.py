"""Where every child process starts."""

from pagemill.processes.child import main

main()
