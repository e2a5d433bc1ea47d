"""Where the first release had these names."""

from environment.pools.pool_files import ListedPeer, PoolFile

__all__ = ["ListedPeer", "PoolFile"]
