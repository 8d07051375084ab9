# A logging configuration that changes nothing, in place of PySwarms' own.
version: 1
incremental: true
