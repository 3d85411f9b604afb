"""Connect to Neo4j, run statements, and turn the driver's errors into ours."""

from asyncio import CancelledError
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import neo4j
from neo4j import exceptions

from heteromed_cypher.errors import HeteroMedError, QueryError, ServerError
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import FORMAT_VERSION
from heteromed_cypher.statements import statement

_OUT_OF_MEMORY = (
    "MemoryPoolOutOfMemoryError",
    "TransactionMemoryLimit",
    "TransactionOutOfMemoryError",
    "OutOfMemoryError",
)
_CANNOT_WRITE = (
    "TransactionLogError",
    "TransactionCommitFailed",
    "TransactionStartFailed",
    "DatabaseUnavailable",
)


@dataclass(frozen=True)
class Address:
    uri: str
    username: str
    password: str = field(repr=False)
    database: str = "neo4j"


class Transaction:
    def __init__(self, transaction: neo4j.ManagedTransaction) -> None:
        self._transaction = transaction

    def run(self, cypher: str, /, **parameters: Any) -> Rows:
        return _rows(self._transaction.run(cypher, parameters))


class Graph:
    def __init__(self, address: Address) -> None:
        self.address = address
        # The sole writer puts its check of the lock here.
        self.before_writing: Callable[[], None] = lambda: None
        try:
            if not address.uri.startswith(("bolt", "neo4j")):
                raise ValueError("it must begin with bolt:// or neo4j://")
            if "@" in address.uri:
                # The driver's own refusal would repeat the password.
                raise ValueError("give the login in NEO4J_USERNAME and NEO4J_PASSWORD instead")
            self.driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.username, address.password),
                connection_timeout=10,
                max_transaction_retry_time=5,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
        except (exceptions.ConfigurationError, ValueError) as error:
            raise ServerError(f"NEO4J_URI is not an address like bolt://127.0.0.1:7687: {error}") from error
        try:
            self._check_format()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.driver.close()

    def read(self, cypher: str, parameters: Mapping[str, Any] | None = None, /, **more: Any) -> Rows:
        """Run a statement that the server will not let write."""
        with self.session(neo4j.READ_ACCESS) as session:
            return _rows(session.run(cypher, {**(parameters or {}), **more}))

    def write(self, cypher: str, /, **parameters: Any) -> Rows:
        """Run a statement that commits by itself, as `IN TRANSACTIONS` requires."""
        self.before_writing()
        with self.session() as session:
            return _rows(session.run(cypher, parameters))

    def transact[T](self, work: Callable[[Transaction], T]) -> T:
        """Commit all of `work` or none. It runs again after a deadlock."""

        def attempt(transaction: neo4j.ManagedTransaction) -> T:
            self.before_writing()
            return work(Transaction(transaction))

        with self.session() as session:
            return session.execute_write(attempt)

    @contextmanager
    def session(self, mode: str = neo4j.WRITE_ACCESS) -> Iterator[neo4j.Session]:
        with (
            self.explaining_errors(),
            self.driver.session(
                database=self.address.database, default_access_mode=mode, fetch_size=-1
            ) as session,
        ):
            try:
                yield session
            except KeyboardInterrupt:
                # Closing would wait for the query, on a connection that may be in the middle of a message.
                # A cancelled session drops its connection instead, and the server then ends the query.
                session.__exit__(CancelledError, None, None)  # type: ignore[no-untyped-call]
                raise

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        uri = self.address.uri
        try:
            yield
        except exceptions.AuthError as error:
            raise ServerError(
                f"Neo4j at {uri} refused the user name or password. Check NEO4J_USERNAME and NEO4J_PASSWORD."
            ) from error
        except exceptions.DriverError as error:
            raise ServerError(
                f"Neo4j at {uri} cannot be reached. Check that it is running and that NEO4J_URI is right; "
                "for the managed database, unset NEO4J_URI and run `heteromed server start`."
            ) from error
        except exceptions.Neo4jError as error:
            raise _explained(error) from error

    def _check_format(self) -> None:
        version = self.read(statement("schema/format_version")).scalar()
        if version is not None and version > FORMAT_VERSION:
            raise ServerError(
                f"This database has format {version}, and this HeteroMed reads format {FORMAT_VERSION}. "
                "Upgrade HeteroMed."
            )


def _explained(error: exceptions.Neo4jError) -> HeteroMedError:
    title = (error.code or "").rpartition(".")[2]
    if title == "AccessMode":
        return QueryError("Queries are read-only. Change data with `heteromed load`.")
    if title == "AuthenticationRateLimit":
        return ServerError("Neo4j has had several wrong passwords, and refuses logins for a few seconds.")
    if title.startswith("TransactionTimedOut"):
        return QueryError(
            "The query ran too long and was stopped. Narrow it, or raise db.transaction.timeout in neo4j.conf."
        )
    if title in _OUT_OF_MEMORY:
        return QueryError(
            "Neo4j stopped a statement that needed too much memory. Narrow the query, or raise "
            "server.memory.heap.max_size in neo4j.conf, restart the server and run the command again."
        )
    if title in _CANNOT_WRITE:
        return ServerError(
            "Neo4j cannot use its files, most often because the disk is full. Free some space, restart it "
            f"(`heteromed server stop`), and run the command again. It said: {error.message}"
        )
    return QueryError(f"Neo4j refused the query: {error.message}")


def _rows(result: neo4j.Result) -> Rows:
    return Rows(result.keys(), [tuple(tuple.__iter__(record)) for record in result])
