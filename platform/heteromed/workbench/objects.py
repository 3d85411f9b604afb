"""A read-only object view for notebooks. py2neo is end-of-life upstream, so only this module knows it."""

from typing import Any, NoReturn

from py2neo import Graph, Transaction
from py2neo.ogm import Model, Property, RelatedFrom, RelatedTo

from heteromed_cypher.errors import NotFoundError, QueryError
from heteromed_cypher.graph import Address
from heteromed_cypher.schema import KINDS


class _ReadOnlyGraph(Graph):
    """The server refuses writes in these transactions, whatever is sent."""

    def auto(self, readonly: bool = True) -> Transaction:
        return super().auto(readonly=True)

    def begin(self, readonly: bool = True) -> Transaction:
        return super().begin(readonly=True)


class _Field(Property):
    def __set__(self, instance: object, value: object) -> NoReturn:
        raise QueryError("The object view is read-only. Change data with `heteromed load`.")


class _Node(Model):
    __primarykey__ = "id"
    id = _Field()

    def __getitem__(self, property: str) -> Any:
        """Any stored property, such as `stay["hospital"]`."""
        return self.__node__[property]

    def __hash__(self) -> int:
        return hash(self.id)


class Concept(_Node):
    kind, system, code, name, embedding = _Field(), _Field(), _Field(), _Field(), _Field()

    def __repr__(self) -> str:
        return f"<{self.kind} {self.code}: {self.name}>"


def _concepts(*kinds: str) -> property:
    """The main one first, and then in order of time."""

    def linked(stay: Stay) -> list[Concept]:
        triples = [
            it for kind in kinds for it in RelatedTo(Concept, KINDS[kind].link).__get__(stay, Stay).triples()
        ]
        triples.sort(key=lambda it: (it[1][1].get("priority", 1e9), it[1][1].get("hour", 1e9), it[2].id))
        return [concept for _, _, concept in triples]

    return property(linked)


class Stay(_Node):
    split, position, start, end = _Field(), _Field(), _Field(), _Field()
    diagnoses, prescriptions, procedures = _concepts("diag"), _concepts("pres"), _concepts("proc")
    symptoms, labs = _concepts("symp"), _concepts("lab")
    findings = _concepts(*(name for name, kind in KINDS.items() if kind.role == "finding"))

    @property
    def patient(self) -> Patient:
        return next(iter(RelatedFrom(Patient, "HAS_STAY").__get__(self, Stay)))

    def __repr__(self) -> str:
        return f"<stay {self.id}>"


class Patient(_Node):
    dataset, split = _Field(), _Field()

    @property
    def stays(self) -> list[Stay]:
        """In order of time."""
        stays = list(RelatedTo(Stay, "HAS_STAY").__get__(self, Patient))
        dated = all(stay.start for stay in stays)
        return sorted(stays, key=lambda stay: (stay.start if dated else 0, stay.position or 0, stay.id))

    def __repr__(self) -> str:
        return f"<patient {self.id}>"


class Objects:
    def __init__(self, address: Address) -> None:
        self._graph = _ReadOnlyGraph(
            address.uri, auth=(address.username, address.password), name=address.database
        )

    def patient(self, id: str | int) -> Patient:
        return self._one(Patient, id)

    def stay(self, id: str | int) -> Stay:
        return self._one(Stay, id)

    def concept(self, id: str) -> Concept:
        """By its id, such as `diag:icd9cm:428.0`."""
        return self._one(Concept, id)

    def close(self) -> None:
        self._graph.service.connector.close()

    def _one(self, model: type[Model], id: str | int) -> Any:
        if (found := model.match(self._graph, str(id)).first()) is None:
            raise NotFoundError(f"There is no {model.__name__.lower()} {str(id)!r}.")
        return found
