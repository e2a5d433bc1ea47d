"""Compiled forms of the hot paths, for a CPU. Each is tested against its plain torch form."""
