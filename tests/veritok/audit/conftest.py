from tests.veritok.verify.conftest import command, forger, honest, store

__all__ = ["command", "forger", "honest", "store"]
