"""A name may be an alias, which can be switched. The record and the notions stay with the collection."""

from hvdb_qdrant.connection import Server
from hvdb_qdrant.server_collection import ServerCollection
from hvdb_qdrant.side_collection import SideCollection


class Target:
    """The collection that a name stands for."""

    def __init__(self, server: Server, name: str) -> None:
        self._server, self.name = server, name
        self.points, self._side = ServerCollection(server, name), SideCollection(server, name)

    @property
    def is_alias(self) -> bool:
        return self.points.name != self.name

    def side(self) -> SideCollection:
        """Each of hvdb's operations begins with the record, so this is where an alias is followed.

        The release 0.1.0 kept the documents under the alias's own name. While they are there, they hold.
        """
        if self.is_alias or not self._side.exists():
            aliases = self._server(self._server.client.get_aliases).aliases
            name = next((each.collection_name for each in aliases if each.alias_name == self.name), self.name)
            if name != self.points.name:
                self.points = ServerCollection(self._server, name)
                self._side = SideCollection(self._server, name)
        return self._side
