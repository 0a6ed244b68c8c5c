"""Access to the operating system: errors, paths, files, hardware and subprocesses."""
